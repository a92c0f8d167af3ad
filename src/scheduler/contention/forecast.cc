#include "scheduler/contention/forecast.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "scheduler/contention/claims.h"
#include "scheduler/placement/room.h"

namespace fairshare {

namespace {

// Each way of finding likely nodes gives this many, and two more for each member of a gang.
constexpr int64_t kLikelyNodes = 16;
constexpr int64_t kGuessesPerNode = 16;

void KeepSeizures(const Node& node, Room& room) {
  for (const Hold& hold : node.holds) {
    if (hold.claim->seizes()) room.Keep(hold);
  }
}

}  // namespace

bool Outlook::IsSoonerThan(const Outlook& other) const {
  if (!possible() || !other.possible()) return possible();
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
  Room now(node, request_.shape, &leaf);
  KeepSeizures(node, now);
  int64_t slots = 0;
  absl::Duration wait;
  const auto open = [&](int64_t up_to, absl::Duration after, bool known) {
    up_to = std::min(up_to, most);
    if (up_to <= slots) return;
    wait = std::max(wait, after);
    openings.push_back({{&node, up_to - std::exchange(slots, up_to)}, wait, known});
  };
  open(now.Slots(), absl::ZeroDuration(), true);
  if (slots == most) return;

  std::vector<std::pair<absl::Time, const Allocation*>> ends;
  Room last = Room::WhenEmpty(node, *request_.shape, &leaf);
  KeepSeizures(node, last);
  const bool all_alike = state_.deadlines.empty() && leaf.endless_before == absl::InfinitePast() &&
                         state_.tree.root().leaving == Quantities();
  for (size_t i = 0; !all_alike && i < node.allocations.size(); ++i) {
    const Allocation& allocation = *node.allocations[i];
    if (const absl::Time end = LatestEnd(allocation, state_.now); end != absl::InfiniteFuture()) {
      ends.emplace_back(end, &allocation);
    } else if (allocation.facts.granted < leaf.endless_before) {
      last.Unfree(allocation);
    }
  }
  work_ += std::ssize(ends) + (all_alike ? 0 : std::ssize(node.allocations) / 8);
  std::ranges::sort(ends, {},
                    [](const auto& end) { return std::pair(end.first, end.second->facts.id); });
  Room later = now;
  for (auto end = ends.begin(); end != ends.end() && slots < most; ++end) {
    later.Free(*end->second);
    open(later.Slots(), end->first - state_.now, true);
  }
  const int64_t in_the_end = std::min(last.Slots(), most);
  const int64_t step = 1 + (in_the_end - slots) / kGuessesPerNode;
  while (slots < in_the_end) {
    const int64_t up_to = std::min(slots + step, in_the_end);
    open(up_to, leaf.settings.contention.hold_limit * now.Lack(up_to), false);
  }
}

Outlook Forecast::Choose(std::vector<Opening> openings) const {
  std::ranges::stable_sort(openings, {}, &Opening::wait);
  int64_t left = request_.shape->members;
  auto end = openings.begin();
  Outlook outlook;
  bool known = true;
  for (; end != openings.end() && left > 0; ++end) {
    outlook.wait = end->wait;
    outlook.total_wait += end->wait * std::min(left, end->site.count);
    known = known && end->known;
    left -= end->site.count;
  }
  if (left > 0) return {};
  if (known) {
    outlook.starts_by = state_.now + outlook.wait;
    // Of the room that comes in time it takes the last, which leaves the rest to longer work.
    std::erase_if(openings, [&](const Opening& opening) {
      return !opening.known || opening.wait > outlook.wait;
    });
    std::ranges::stable_sort(openings, std::greater(), &Opening::wait);
  }
  left = request_.shape->members;
  absl::flat_hash_map<const Node*, size_t> places;
  for (auto at = openings.begin(); left > 0; ++at) {
    const auto [place, is_new] = places.try_emplace(at->site.node, outlook.sites.size());
    if (is_new) outlook.sites.push_back({at->site.node, 0});
    const int64_t taken = std::min(left, at->site.count);
    outlook.sites[place->second].count += taken;
    left -= taken;
  }
  return outlook;
}

Outlook Forecast::Current() {
  std::vector<Opening> openings;
  for (const Site& site : own_->sites) AddOpenings(*site.node, site.count, openings);
  return Choose(std::move(openings));
}

void Forecast::Consider(Node& node, const Scope& scope) {
  const Shape& shape = *request_.shape;
  ++work_;
  const Hold* const plain = PlainHoldOn(node);
  if (!node.takes_work() || (plain != nullptr && plain->claim != own_ && !scope.displaces) ||
      !shape.amounts.FitsIn(node.capacity.quantities(), shape.kinds) ||
      !NodeIndex::InPool(node, *shape.pool))
    return;
  const std::string* const label = SharedLabelOf(node, shape);
  if (label == nullptr || !seen_.insert(&node).second) return;
  if (!shape.volumes.empty() && (Room::WhenEmpty(node, shape, request_.leaf).Slots() == 0 ||
                                 !state_.ledger.AllowsVolumes(*request_.group, {{&node, 1}})))
    return;
  std::vector<Opening> openings;
  AddOpenings(node, shape.members, openings);
  for (const Opening& opening : openings) {
    if (scope.only_known && !opening.known) continue;
    by_label_[*label].push_back(opening);
    slots_ = std::max(slots_, slots_by_label_[*label] += opening.site.count);
  }
}

void Forecast::Gather(const Scope& scope) {
  const Shape& shape = *request_.shape;
  const int64_t likely = kLikelyNodes + 2 * shape.members;
  int64_t left = 0;
  const auto consider = [&](Node& node) {
    Consider(node, scope);
    return --left <= 0;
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
    state_.node_index.Visit(*shape.pool, Sketch(free, shape.kinds),
                            NodeIndex::Order::kEmptiestFirst, consider);
  }
  left = likely;
  for (const auto& [deadline, id] : state_.deadlines) {
    if (consider(*state_.allocations.Find(id)->node)) break;
  }
  // After a search of all nodes has failed, the next ones are short.
  left = request_.group->unholdable ? 4 * likely : std::numeric_limits<int64_t>::max();
  if (slots_ < shape.members)
    NodeIndex::VisitLargeEnough(
        shape, [&](Node& node) { return consider(node) || slots_ >= shape.members; });
}

Outlook Forecast::Best(const Scope& scope) {
  seen_.clear();
  by_label_.clear();
  slots_by_label_.clear();
  slots_ = 0;
  Gather(scope);
  Outlook best;
  for (auto& [label, openings] : by_label_) {
    if (Outlook outlook = Choose(std::move(openings));
        outlook.IsSoonerThan(best) && (request_.shape->volumes.empty() ||
                                       state_.ledger.AllowsVolumes(*request_.group, outlook.sites)))
      best = std::move(outlook);
  }
  return best;
}

}  // namespace fairshare
