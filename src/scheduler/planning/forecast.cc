#include "scheduler/planning/forecast.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "scheduler/holds/holds.h"
#include "scheduler/placement/misfit.h"
#include "scheduler/placement/room.h"

namespace fairshare {
namespace {

// Each way of finding likely nodes gives this many, and two more for each member of a gang.
constexpr int64_t kLikelyNodes = 16;
constexpr int64_t kGuessesPerNode = 16;

void KeepPreemptingHolds(const Node& node, Room& room) {
  for (const NodeHold& on_node : node.holds) {
    if (on_node.hold->preempts()) room.Keep(on_node);
  }
}

Room RoomDespiteHolds(const Node& node, const Request& request) {
  Room room(node, request.shape, request.leaf);
  KeepPreemptingHolds(node, room);
  return room;
}

}  // namespace

bool Outlook::IsSoonerThan(const Outlook& other) const {
  if (!possible || !other.possible) return possible;
  if (wait != other.wait) return wait < other.wait;
  return !other.known() && (known() || total_wait < other.total_wait);
}

absl::Time LatestEnd(const Allocation& allocation, absl::Time now) {
  if (allocation.facts.state == AllocationState::kStopping) return now;
  const absl::Time end = allocation.facts.granted +
                         allocation.request->spec.time_limit.value_or(absl::InfiniteDuration());
  return allocation.under_notice() ? std::min(end, allocation.facts.notice.get()->deadline) : end;
}

void Forecast::AddOpenings(Node& node, int64_t most, std::vector<Opening>& openings) {
  const Queue& leaf = *request_.leaf;
  work_ += 2;
  Room room = RoomDespiteHolds(node, request_);
  int64_t slots = 0;
  absl::Duration wait;
  const auto open = [&](int64_t up_to, absl::Duration after, bool known) {
    up_to = std::min(up_to, most);
    if (up_to <= slots) return;
    wait = std::max(wait, after);
    openings.push_back({{&node, up_to - std::exchange(slots, up_to)}, wait, known});
  };
  open(room.Slots(), absl::ZeroDuration(), true);
  if (slots == most) return;

  ends_.clear();
  endless_.clear();
  const bool all_alike = view_.deadlines.empty() && leaf.endless_before == absl::InfinitePast() &&
                         view_.tables.tree.root().leaving == Quantities();
  for (size_t i = 0; !all_alike && i < node.allocations.size(); ++i) {
    const Allocation& allocation = *node.allocations[i];
    if (const absl::Time end = LatestEnd(allocation, view_.tables.now);
        end != absl::InfiniteFuture()) {
      ends_.emplace_back(end, &allocation);
    } else if (allocation.facts.granted < leaf.endless_before) {
      endless_.push_back(&allocation);
    }
  }
  work_ += std::ssize(ends_) + (all_alike ? 0 : std::ssize(node.allocations) / 8);
  if (ends_.size() > 1) {
    std::ranges::sort(ends_, {},
                      [](const auto& end) { return std::pair(end.first, end.second->facts.id); });
  }
  for (auto* end = ends_.begin(); end != ends_.end() && slots < most; ++end) {
    room.Free(*end->second);
    open(room.Slots(), end->first - view_.tables.now, true);
  }
  const bool all_have_ended = ends_.size() == node.allocations.size() && node.leftovers.empty();
  if (slots == most || all_have_ended) return;

  const Room now = RoomDespiteHolds(node, request_);
  Room last = Room::WhenEmpty(node, *request_.shape, &leaf);
  KeepPreemptingHolds(node, last);
  for (const Allocation* const allocation : endless_) last.Unfree(*allocation);
  const int64_t in_the_end = std::min(last.Slots(), most);
  const int64_t step = 1 + (in_the_end - slots) / kGuessesPerNode;
  while (slots < in_the_end) {
    const int64_t up_to = std::min(slots + step, in_the_end);
    open(up_to, leaf.settings.contention.hold_limit * now.Lack(up_to), false);
  }
}

// Of the first openings that are enough for all members. It has no sites yet.
Outlook Forecast::Judge(const std::vector<Opening>& openings) const {
  int64_t left = request_.shape->members;
  Outlook outlook;
  bool known = true;
  for (auto at = openings.begin(); at != openings.end() && left > 0; ++at) {
    outlook.wait = std::max(outlook.wait, at->wait);
    known = known && at->known;
    left -= at->site.count;
  }
  outlook.possible = left <= 0;
  if (!outlook.possible) return outlook;
  if (known) outlook.starts_by = view_.tables.now + outlook.wait;
  left = request_.shape->members;
  for (auto at = openings.begin(); !known && left > 0; left -= (at++)->site.count)
    outlook.total_wait += at->wait * std::min(left, at->site.count);
  return outlook;
}

// `openings` are by their wait.
std::vector<Site> Forecast::Choose(const Outlook& outlook, std::vector<Opening>& openings) const {
  if (outlook.known()) {
    // Of the room that comes in time it takes the last, which leaves the rest to longer work.
    std::erase_if(openings, [&](const Opening& opening) {
      return !opening.known || opening.wait > outlook.wait;
    });
    std::ranges::stable_sort(openings, std::greater(), &Opening::wait);
  }
  int64_t left = request_.shape->members;
  std::vector<Site> sites;
  absl::flat_hash_map<const Node*, size_t> places(std::min<size_t>(left, openings.size()));
  for (auto at = openings.begin(); left > 0; ++at) {
    const auto [place, is_new] = places.try_emplace(at->site.node, sites.size());
    if (is_new) sites.push_back({at->site.node, 0});
    const int64_t taken = std::min(left, at->site.count);
    sites[place->second].count += taken;
    left -= taken;
  }
  return sites;
}

Outlook Forecast::Current() {
  std::vector<Opening> openings;
  openings.reserve(own_->sites.size());
  for (const Site& site : own_->sites) AddOpenings(*site.node, site.count, openings);
  return Judge(openings);
}

void Forecast::Consider(Node& node, const Scope& scope) {
  const Shape& shape = *request_.shape;
  ++work_;
  if (!seen_.insert(&node).second) return;
  const NodeHold* const plain = PlainHoldOn(node);
  if ((plain != nullptr && plain->hold != own_ && !scope.displaces) ||
      FindMisfit(node, request_, view_.ledger) != Misfit::kNone)
    return;
  Offer& offer = by_label_[*SharedLabelOf(node, shape)];
  const auto before = std::ssize(offer.openings);
  AddOpenings(node, shape.members, offer.openings);
  while (scope.only_known && std::ssize(offer.openings) > before && !offer.openings.back().known)
    offer.openings.pop_back();
  for (auto at = offer.openings.begin() + before; at != offer.openings.end(); ++at)
    offer.slots += at->site.count;
  slots_ = std::max(slots_, offer.slots);
}

void Forecast::Gather(const Scope& scope) {
  const Shape& shape = *request_.shape;
  const int64_t likely = kLikelyNodes + 2 * shape.members;
  int64_t left = 0;
  const auto consider = [&](Node& node) {
    Consider(node, scope);
    return --left <= 0 || seen_.size() == view_.tables.nodes.in_cluster();
  };
  if (own_ != nullptr) {
    for (const Site& site : own_->sites) Consider(*site.node, scope);
  }
  if (scope.hint != nullptr) Consider(*scope.hint, scope);

  Quantities half;
  for (const Kind kind : shape.kinds) half[kind] = shape.amounts[kind] / 2;
  Quantities any;
  any[kGpu] = 1;
  for (const Quantities& free : {shape.amounts, half, any}) {
    left = likely;
    index_.Visit(*shape.pool, Sketch(free, shape.kinds), NodeIndex::Order::kEmptiestFirst,
                 consider);
  }
  left = likely;
  for (const auto& [deadline, id] : view_.deadlines) {
    if (consider(*view_.tables.allocations.Find(id)->node)) break;
  }
  // After a search of all nodes has failed, the next ones are short.
  left = request_.group->unholdable ? 4 * likely : std::numeric_limits<int64_t>::max();
  if (slots_ < shape.members)
    NodeIndex::VisitLargeEnough(
        shape, [&](Node& node) { return consider(node) || slots_ >= shape.members; });
}

Outlook Forecast::Best(const Scope& scope, Outlook to_beat) {
  seen_.clear();
  by_label_.clear();
  slots_ = 0;
  Gather(scope);
  Outlook best = std::move(to_beat);
  for (auto& [label, offer] : by_label_) {
    // Counting is cheaper than sorting, and most often nothing would be sooner.
    int64_t sooner = 0;
    for (const Opening& opening : offer.openings)
      sooner += !best.known() || opening.wait < best.wait ? opening.site.count : 0;
    if (sooner < request_.shape->members) continue;
    std::ranges::stable_sort(offer.openings, {}, &Opening::wait);
    Outlook outlook = Judge(offer.openings);
    if (!outlook.IsSoonerThan(best)) continue;
    outlook.sites = Choose(outlook, offer.openings);
    if (view_.ledger.AllowsVolumes(*request_.group, outlook.sites)) best = std::move(outlook);
  }
  return best;
}

}  // namespace fairshare
