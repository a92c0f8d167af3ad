#include "scheduler/inspect/absences.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "base/ranges.h"
#include "scheduler/placement/misfit.h"

namespace fairshare {

namespace {

std::string AbsenceOf(const Node& node) {
  if (node.state != NodeState::kReady)
    return node.state == NodeState::kLost ? "lost" : "unreachable";
  const std::string& why = node.facts.drain ? node.facts.drain->reason : node.facts.spec.fault;
  return absl::StrCat(node.allocations.empty() ? "drained" : "draining",
                      why.empty() ? "" : " (" + why + ")");
}

WaitReason OfAbsent(const std::vector<const Node*>& nodes) {
  std::map<std::string, std::vector<std::string>> by_absence;
  std::vector<std::string> drained;
  std::vector<std::string> silent;
  std::vector<std::string> faulty;
  for (const Node* const node : nodes) {
    const std::string& name = node->facts.spec.name;
    by_absence[AbsenceOf(*node)].push_back(name);
    if (node->facts.drain) drained.push_back(name);
    if (node->state != NodeState::kReady) silent.push_back(name);
    if (!node->facts.spec.fault.empty()) faulty.push_back(name);
  }
  std::vector<std::string> needs;
  needs.reserve(by_absence.size());
  for (const auto& [absence, names] : by_absence)
    needs.push_back(absl::StrCat(names.size() == 1 ? "node " : "nodes ", CompressNames(names),
                                 names.size() == 1 ? ", which is " : ", which are ", absence));
  std::vector<std::string> remedies;
  if (!drained.empty())
    remedies.push_back(
        absl::StrCat("run `fairshare node undrain ", absl::StrJoin(drained, " "), "`"));
  if (!silent.empty()) remedies.push_back("bring back the agent on " + CompressNames(silent));
  if (!faulty.empty()) remedies.push_back("mend the fault on " + CompressNames(faulty));
  return {WaitCause::kNodeAway, "it needs " + absl::StrJoin(needs, ", and "),
          absl::StrJoin(remedies, ", and ")};
}

}  // namespace

std::optional<WaitReason> FindNodesAway(const CoreView& view, const Request& request,
                                        size_t most_nodes) {
  const Shape& shape = *request.shape;
  const auto slots_on = [&](const Node& node) -> int64_t {
    return SharedLabelOf(node, shape) == nullptr
               ? 0
               : std::min(shape.members, Room::WhenEmpty(node, shape, request.leaf).Slots());
  };
  if (view.nodes.away().empty()) return std::nullopt;
  std::map<absl::string_view, int64_t> slots;
  bool has_enough = false;
  NodeIndex::VisitLargeEnough(shape, [&](const Node& node) {
    const int64_t here = node.takes_work() ? slots_on(node) : 0;
    return has_enough = here > 0 && (slots[*SharedLabelOf(node, shape)] += here) >= shape.members;
  });
  if (has_enough) return std::nullopt;
  std::vector<const Node*> away;
  for (auto at = view.nodes.away().begin(); at != view.nodes.away().end() && most_nodes > 0;
       ++at, --most_nodes) {
    const Node& node = *at->second;
    if (!node.facts.removed && Matches(shape.pool->selector, node.facts.spec) && slots_on(node) > 0)
      away.push_back(&node);
  }
  // Those that are easiest to bring back come first.
  std::ranges::stable_sort(away, {}, &Node::state);
  std::map<absl::string_view, std::vector<const Node*>> needed;
  for (const Node* const node : away) {
    const std::string& label = *SharedLabelOf(*node, shape);
    needed[label].push_back(node);
    slots[label] += slots_on(*node);
    if (slots[label] >= shape.members) return OfAbsent(needed[label]);
  }
  return std::nullopt;
}

Node* FindObjector(const CoreView& view, const Request& request) {
  if (view.bookings.empty() && view.kinds.models().empty()) return nullptr;
  Node* objector = nullptr;
  int left = 8;
  NodeIndex::Visit(*request.shape->pool, request.shape->sketch, NodeIndex::Order::kEmptiestFirst,
                   [&](Node& node) {
                     if (node.picky && HasRoomForOne(node, *request.shape, *request.leaf) &&
                         FindMisfit(node, request, view.ledger) >= Misfit::kBooked)
                       objector = &node;
                     return objector != nullptr || --left == 0;
                   });
  return objector;
}

WaitReason OfBooking(const CoreView& view, const Request& request, const Node& node,
                     const Booking& booking) {
  const auto in = [](absl::Duration time) {
    return DurationText(absl::Ceil(time, absl::Seconds(1)));
  };
  const absl::Duration grace = request.spec.command == nullptr
                                   ? absl::ZeroDuration()
                                   : request.leaf->settings.contention.grace;
  const absl::Duration gap = absl::Floor(booking.from - view.now - grace, absl::Seconds(1));
  return {.cause = WaitCause::kBooked,
          .text = absl::StrCat(
              "node ", node.facts.spec.name, " has room, but is booked for ",
              booking.queue.empty() ? "maintenance" : booking.queue, " (", booking.name, ") ",
              booking.from > view.now ? absl::StrCat("in ", in(booking.from - view.now),
                                                     ", and it might not have ended by then")
                                      : "for another " + in(booking.until - view.now)),
          .remedy = absl::StrCat(gap > absl::ZeroDuration()
                                     ? "give it a time limit under " + DurationText(gap) + ", or "
                                     : "",
                                 "wait until the booking ends in ", in(booking.until - view.now)),
          .expected_start = booking.until};
}

}  // namespace fairshare
