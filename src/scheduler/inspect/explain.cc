#include "scheduler/inspect/explain.h"

#include <array>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "scheduler/accounting/keys.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/inspect/explain_holds.h"
#include "scheduler/placement/misfit.h"
#include "scheduler/placement/room.h"

namespace fairshare {
namespace {

// Words in pieces that outlive the count, so that no node costs a string.
using ObstacleWords = std::array<absl::string_view, 3>;

struct SelectorTerm {
  Selector alone;
  std::string text;
};

ObstacleWords WhyTooSmall(const KindTable& kinds, const Node& node, const Request& request) {
  const Shape& shape = *request.shape;
  if (const auto kind = KindAbove(node.capacity.quantities(), shape.kinds, shape.amounts))
    return {"with too little ", kinds.name(*kind), " in all"};
  for (const std::string& volume : shape.volumes) {
    if (std::ranges::count(node.facts.spec.volumes, volume, &VolumeSpec::name) == 0)
      return {"without the volume ", volume};
  }
  return {Room::WhenEmpty(node, shape, request.leaf).Obstacle()};
}

// The first thing that keeps the request off the node.
ObstacleWords Obstacle(const CoreView& view, Node& node, const Request& request,
                       const std::vector<SelectorTerm>& terms) {
  const Shape& shape = *request.shape;
  const auto is_met = [&](const SelectorTerm& term) {
    return Matches(term.alone, node.facts.spec);
  };
  const Misfit misfit = FindMisfit(node, request, view.ledger);
  if (misfit == Misfit::kSelector) {
    const auto unmet = std::ranges::find_if_not(terms, is_met);
    if (unmet == terms.end()) return {"without a GPU of such a model"};
    return {Excludes(unmet->alone.begin()->first) ? "ruled out by " : "without ", unmet->text};
  }
  if (misfit == Misfit::kSharedLabel) return {"without the label ", shape.same_label};
  if (misfit == Misfit::kSize) return WhyTooSmall(view.kinds, node, request);
  if (misfit == Misfit::kDraining) return {"draining"};
  if (misfit == Misfit::kUnreachable) return {"unreachable"};
  if (const auto kind = KindAbove(Unused(node), shape.kinds, shape.amounts))
    return {"with too little ", view.kinds.name(*kind), " free"};
  if (const Room room(node, &shape, request.leaf); room.Slots() == 0) return {room.Obstacle()};
  if (RoomWithGaps(node, *request.group, view.now).Slots() == 0) {
    const bool own = std::ranges::any_of(
        node.holds, [&](const NodeHold& on_node) { return on_node.hold->request == &request; });
    return {own ? "with room that is held for it" : "with room that is held for other work"};
  }
  if (misfit == Misfit::kBooked) return {"with room, but booked"};
  if (misfit == Misfit::kChargeLimit)
    return {"with room, but its volumes or its model of GPU would pass a max or limit"};
  return {shape.members > 1 ? "with room for some of it"
                            : "with room, which is about to be granted"};
}

std::string NodesText(const CoreView& view, const Request& request, int64_t most_nodes) {
  std::vector<SelectorTerm> terms;
  for (const auto& term : request.shape->pool->selector)
    terms.push_back({.alone = {term}, .text = SelectorText({term})});
  absl::flat_hash_map<ObstacleWords, int64_t> by_obstacle;
  int64_t seen = 0;
  for (const auto& [id, node] : view.nodes.by_id()) {
    if (node->state == NodeState::kLost) continue;
    ++by_obstacle[Obstacle(view, *node, request, terms)];
    if (++seen == most_nodes) break;
  }
  std::map<std::string, int64_t> counts;
  for (const auto& [words, count] : by_obstacle)
    counts[absl::StrCat(words[0], words[1], words[2])] += count;
  std::vector<std::pair<std::string, int64_t>> commonest(counts.begin(), counts.end());
  std::ranges::stable_sort(commonest, std::greater(), &std::pair<std::string, int64_t>::second);
  return absl::StrCat("needs ", NeedsText(view, request),
                      request.shape->members > 1 ? " at once; of " : " on one node; of ",
                      std::cmp_less(seen, view.nodes.in_cluster()) ? "the first " : "",
                      Counted(seen, "node"), ", ",
                      absl::StrJoin(commonest, ", ", [](std::string* out, const auto& entry) {
                        absl::StrAppend(out, entry.second, " ", entry.first);
                      }));
}

std::string Ordinal(int64_t number) {
  constexpr std::array kSuffixes = {"th", "st", "nd", "rd"};
  return absl::StrCat(number,
                      kSuffixes[number % 10 > 3 || number % 100 / 10 == 1 ? 0 : number % 10]);
}

// "uses 40% of its share and is owed 3 gpu-hours".
std::string StandingText(const CoreView& view, const Part& part) {
  if (MinCovers(*part.owner, part.kinds))
    return part.owner->promoted ? "goes before every user" : "is below its min";
  if (part.own_ratio == kNoShare) return "is owed no share";
  std::string text = absl::StrFormat("uses %.0f%% of its share", 100 * part.own_ratio);
  if (std::abs(part.owed_hours) < 0.01) return text;
  const Kind kind = part.main_kind;
  const double hours = std::abs(part.owner->lag->owed[kind]) / 3600;
  const bool in_bytes = view.kinds.unit(kind) == Unit::kBytes;
  absl::StrAppendFormat(&text, " and %s %.3g %s-hours%s", part.owed_hours > 0 ? "is owed" : "owes",
                        hours / (in_bytes ? 1 << 30 : 1000),
                        in_bytes ? "GiB" : view.kinds.name(kind),
                        in_bytes ? " of " + view.kinds.name(kind) : "");
  return text;
}

// A sibling is ahead if it waits for any of the same kinds, on nodes that may be the same, with a
// lower key.
void AddPlaceOf(const CoreView& view, const Part& part, std::vector<WaitReason>& reasons) {
  const Contender& owner = *part.owner;
  if (owner.parent == nullptr) return;
  AddPlaceOf(view, *part.parent, reasons);
  if (!part.entry.linked()) return;
  std::set<const Contender*> ahead;
  const Part* first = nullptr;
  for (const std::unique_ptr<Part>& above : owner.parent->parts) {
    if ((above->kinds & part.kinds).empty()) continue;
    above->children.Visit(
        [](const WaitingSummary& /*any*/) { return true; },
        [&](const WaitingOrder<Part>::Entry& entry) {
          const Part& rival = entry.owner();
          if (!kGoesBefore(entry.key(), part.entry.key())) return true;
          if (rival.owner == &owner || (rival.owner->regions & owner.regions) == 0) return false;
          ahead.insert(rival.owner);
          if (first == nullptr || kGoesBefore(entry.key(), first->entry.key())) first = &rival;
          return false;
        });
  }
  if (first == nullptr) {
    if (part.owed_hours < kEvenHours) return;
    reasons.push_back(
        {.cause = WaitCause::kInLine,
         .text = absl::StrCat("1st in line in ", owner.parent->path, ": it is the turn of ",
                              NameOf(owner), ", which ", StandingText(view, part)),
         .remedy = "wait for work to end",
         .queue = owner.queue});
    return;
  }
  reasons.push_back(
      {.cause = WaitCause::kInLine,
       .text =
           absl::StrCat(Ordinal(std::ssize(ahead) + 1), " in line in ", owner.parent->path, ": ",
                        NameOf(owner), " ", StandingText(view, part), "; it is the turn of ",
                        NameOf(*first->owner), ", which ", StandingText(view, *first)),
       .remedy = owner.is_user()
                     ? "wait until the other users have their share, or ask an admin of the queue "
                       "to raise the app's priority"
                     : "wait until the others have their share, or raise the weight or min of " +
                           owner.queue->path,
       .queue = owner.queue});
}

void AddPlaceOfApp(const Request& request, std::vector<WaitReason>& reasons) {
  const App& app = *request.app;
  std::set<uint64_t> ahead;
  for (const std::unique_ptr<Part>& part : request.contender->parts) {
    if ((part->kinds & request.shape->kinds).empty()) continue;
    part->groups.Visit([](const WaitingSummary& /*any*/) { return true; },
                       [&](const WaitingOrder<ShapeGroup>::Entry& entry) {
                         for (const auto& slot : entry.owner().waiting.slots()) {
                           if (kGoesBefore(slot.key, app.key)) ahead.insert(slot.key.age);
                         }
                         return !kGoesBefore(entry.key(), app.key);
                       });
  }
  if (ahead.empty()) return;
  const char* const rule = request.leaf->settings.policy == Policy::kFifo
                               ? "are older"
                               : "hold less for their weight, or as much and are older";
  reasons.push_back(
      {.cause = WaitCause::kInLine,
       .text = absl::StrCat(
           Ordinal(std::ssize(ahead) + 1),
           request.contender->is_user() ? " in line among the apps of " : " in line in ",
           NameOf(*request.contender), ": the apps ahead have a higher priority or ", rule),
       .remedy = "raise the app's priority",
       .queue = request.leaf});
}

void AddAvoided(const CoreView& view, const Request& request, std::vector<WaitReason>& reasons) {
  const Selector& selector = request.shape->pool->selector;
  const auto excluded = selector.find(absl::StrCat(kNodeLabel, "!"));
  if (excluded == selector.end()) return;
  for (const std::string& name : excluded->second) {
    const Node* const node = view.nodes.Find(name);
    if (std::ranges::count(request.refused_by, name) > 0) {
      reasons.push_back({WaitCause::kAvoiding, absl::StrCat("node ", name, " refused to start it"),
                         "see why with `fairshare allocations`, mend that, and submit again"});
    } else if (node != nullptr && node->troubles.contains(request.app->facts.settings.user)) {
      reasons.push_back({WaitCause::kAvoiding,
                         absl::StrCat("it stays off node ", name,
                                      " for a while, as its user's commands keep failing there"),
                         "see why with `fairshare logs`"});
    }
  }
}

}  // namespace

std::vector<WaitReason> Explain(const CoreView& view, const Request& request, int64_t most_nodes) {
  std::vector<WaitReason> reasons = {WhyWaiting(view, request, most_nodes)};
  const WaitCause cause = reasons.front().cause;
  if (cause == WaitCause::kNone) return {};
  if (request.pending == 0 || cause == WaitCause::kNodeAway || cause == WaitCause::kBooked)
    return reasons;
  AddAvoided(view, request, reasons);
  if (reasons.front().queue == nullptr && view.nodes.in_cluster() > 0 &&
      cause != WaitCause::kPreferring)
    reasons.front().text = NodesText(view, request, most_nodes);
  if (cause == WaitCause::kNoRoom || cause == WaitCause::kAtMax || !request.holds.empty())
    ExplainHolds(view, request, reasons);
  if (cause != WaitCause::kNoRoom) return reasons;
  AddPlaceOf(view, *request.part, reasons);
  AddPlaceOfApp(request, reasons);
  return reasons;
}

}  // namespace fairshare
