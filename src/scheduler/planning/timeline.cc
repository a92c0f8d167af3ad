#include "scheduler/planning/timeline.h"

#include <algorithm>

#include "scheduler/placement/room.h"

namespace fairshare {
namespace {

// The wait for work with no time limit is guessed in so many steps.
constexpr int64_t kGuessesPerNode = 16;

using Departure = std::pair<absl::Time, const Allocation*>;

// From `after` on there is room for `slots` in all.
struct Step {
  int64_t slots;
  absl::Duration after;
};
using Steps = absl::InlinedVector<Step, 8>;

Steps StepsOf(Room room, absl::Span<const Departure> endings, int64_t most, absl::Time now) {
  Steps steps = {{room.Slots(), absl::ZeroDuration()}};
  for (const auto& [time, allocation] : endings) {
    if (steps.back().slots >= most) break;
    room.Free(*allocation);
    if (const int64_t slots = room.Slots(); slots > steps.back().slots)
      steps.push_back({slots, std::max(time, now) - now});
  }
  return steps;
}

// Null if there never is room for more than `slots`.
const Step* StepBeyond(const Steps& steps, int64_t slots) {
  const Step* const found = std::ranges::upper_bound(steps, slots, {}, &Step::slots);
  return found == steps.end() ? nullptr : found;
}

Room BesidePreemptions(Room room, const Node& node) {
  for (const NodeHold& on_node : node.holds) {
    if (on_node.hold->preempts()) room.Keep(on_node);
  }
  return room;
}

// As if all work had ended that has no time limit, and has not been found to be endless.
Room HopedRoom(const PlanningView& view, const Request& request, const Node& node, bool outlasts,
               bool all_alike) {
  Room hoped = Room::WhenEmpty(node, *request.shape, request.leaf);
  if (!outlasts) hoped = BesidePreemptions(std::move(hoped), node);
  if (all_alike) return hoped;
  for (const Allocation* const allocation : node.allocations) {
    if (LatestEnd(*allocation, view.now()) != absl::InfiniteFuture() ||
        allocation->facts.granted < request.leaf->endless_before)
      hoped.Unfree(*allocation);
  }
  return hoped;
}

bool IsUnder(const Bar& bar, const Request& request) {
  return bar.account == nullptr ? IsWithin(*request.leaf, *bar.queue)
                                : std::ranges::count(request.group->limits, bar.account) > 0;
}

int64_t MaxOf(const Bar& bar, Kind kind) {
  return bar.account != nullptr ? bar.account->quota->max[kind] : bar.queue->max[kind];
}

}  // namespace

void AddOpenings(const PlanningView& view, const Request& request, Node& node, int64_t most,
                 std::vector<Opening>& openings, int64_t& work) {
  const Queue& leaf = *request.leaf;
  const Room now = BesidePreemptions(Room(node, request.shape, &leaf), node);
  int64_t slots = std::min(now.Slots(), most);
  work += 2;
  if (slots > 0) openings.push_back({{&node, slots}});
  if (slots == most) return;

  absl::InlinedVector<Departure, 8> endings;
  // A hold that was there first outlasts the work that is preempted for.
  const bool outlasts = !node.holds.empty() && node.holds.front().hold->preempts() &&
                        node.holds.back().hold->request == &request &&
                        !node.holds.back().hold->preempts();

  const bool all_alike = view.deadlines.empty() && leaf.endless_before == absl::InfinitePast() &&
                         view.tables.tree.root().leaving == Quantities();
  for (size_t i = 0; !all_alike && i < node.allocations.size(); ++i) {
    const Allocation& allocation = *node.allocations[i];
    const absl::Time end = LatestEnd(allocation, view.now());
    if (end != absl::InfiniteFuture()) endings.emplace_back(end, &allocation);
  }
  work += std::ssize(endings) + (all_alike ? 0 : std::ssize(node.allocations) / 8);
  std::ranges::sort(endings, {}, [](const Departure& ending) {
    return std::pair(ending.first, ending.second->facts.id);
  });
  const Steps sure = StepsOf(now, endings, most, view.now());
  const bool all_are_sure =
      endings.size() == node.allocations.size() && node.leftovers.empty() && !outlasts;
  const Steps likely = all_are_sure ? sure
                                    : StepsOf(HopedRoom(view, request, node, outlasts, all_alike),
                                              endings, most, view.now());

  const int64_t stride = 1 + (std::min(likely.back().slots, most) - slots) / kGuessesPerNode;
  for (absl::Duration wait; slots < most;) {
    const Step* const if_likely = StepBeyond(likely, slots);
    const Step* const if_sure = StepBeyond(sure, slots);
    if (if_likely == nullptr) break;
    int64_t up_to = std::min({most, if_likely->slots, slots + stride});
    const absl::Duration guess =
        all_are_sure
            ? if_likely->after
            : std::max(if_likely->after, leaf.settings.contention.hold_limit * now.Lack(up_to));
    const bool certain = if_sure != nullptr && if_sure->after <= guess;
    if (certain) up_to = std::min(most, if_sure->slots);
    wait = std::max(wait, certain ? if_sure->after : guess);
    openings.push_back({{&node, up_to - std::exchange(slots, up_to)},
                        wait,
                        certain ? if_sure->after : if_likely->after,
                        certain});
  }
}

bool IsFullOfEndlessWork(const PlanningView& view, const Request& request, const Bar& bar,
                         int64_t& work) {
  if (request.leaf->endless_before == absl::InfinitePast()) return false;
  const Kind kind = bar.kind.value_or(kCpu);
  int64_t left = MaxOf(bar, kind) - request.shape->total[kind];
  for (const auto& [id, node] : view.tables.nodes.by_id()) {
    work += 1 + std::ssize(node->allocations) / 4;
    for (const Allocation* const allocation : node->allocations) {
      const Request& other = *allocation->request;
      if (allocation->facts.granted < request.leaf->endless_before && !other.spec.time_limit &&
          IsUnder(bar, other))
        left -= other.shape->amounts[kind];
    }
  }
  return left < 0;
}

Opening OpeningUnder(const PlanningView& view, const Request& request, const Bar& bar,
                     int64_t& work) {
  const Kind kind = bar.kind.value_or(kCpu);
  const int64_t usage =
      (bar.account != nullptr ? bar.account->totals : bar.queue->totals).usage()[kind];

  std::vector<Step> freed = {{0, absl::ZeroDuration()}};
  work += std::ssize(view.deadlines) / 2;
  for (const auto& [deadline, id] : view.deadlines) {
    const Request& other = *view.tables.allocations.Find(id)->request;
    if (IsUnder(bar, other))
      freed.push_back({freed.back().slots + other.shape->amounts[kind],
                       std::max(deadline, view.now()) - view.now()});
  }
  const auto when_freed = [&](int64_t amount) {
    const auto step = std::ranges::lower_bound(freed, amount, {}, &Step::slots);
    return step == freed.end() ? absl::InfiniteDuration() : step->after;
  };
  const int64_t lack = usage + request.shape->total[kind] - MaxOf(bar, kind);
  const absl::Duration sure = when_freed(lack);
  const absl::Duration likely =
      when_freed(std::min(freed.back().slots, lack - (usage - freed.back().slots)));
  const absl::Duration guess = std::max(likely, request.leaf->settings.contention.hold_limit);
  return sure <= guess ? Opening{{}, sure, sure, true} : Opening{{}, guess, likely, false};
}

}  // namespace fairshare
