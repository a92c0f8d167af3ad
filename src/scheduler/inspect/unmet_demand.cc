#include "scheduler/inspect/unmet_demand.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "scheduler/limits/bars.h"

namespace fairshare {

namespace {

// A max or a quota that more nodes would not raise.
struct Cap {
  const Totals* totals;
  Kind kind;
  int64_t most;
};

std::vector<Cap> CapsOn(const ShapeGroup& group, const KindTable& kinds) {
  std::vector<Cap> caps;
  const auto add = [&](const Totals& totals, const Bound& bound, KindSet bounded,
                       const Quantities& max) {
    for (const Kind kind : group.shape->kinds& bounded) {
      if (bound.amounts.contains(kinds.name(kind))) caps.push_back({&totals, kind, max[kind]});
    }
  };
  for (const Queue* queue = group.part->queue; queue != nullptr; queue = queue->parent)
    add(queue->totals, queue->settings.max, queue->max_kinds, queue->max);
  for (const Account* const account : group.limits) {
    const bool named = account->queue->quotas.contains({account->holder, account->name});
    for (const Limit& limit : account->queue->settings.limits) {
      if (limit.holder == account->holder && limit.name == (named ? account->name : "*"))
        add(account->totals, limit.max, account->quota->kinds, account->quota->max);
    }
  }
  return caps;
}

int64_t PendingOfAppsThatMayStart(const ShapeGroup& group) {
  int64_t places = std::ssize(group.waiting);
  for (const Account* const account : group.limits) {
    if (group.unstarted && account->quota->max_apps)
      places = std::min(places, *account->quota->max_apps - account->started_apps);
  }
  if (places == std::ssize(group.waiting)) return group.pending;
  int64_t pending = 0;
  group.waiting.VisitFirst(std::max<int64_t>(places, 0), [&](const KeyHeap<Ask>::Slot& slot) {
    for (const Request* const request : slot.item->waiting) pending += request->pending;
  });
  return pending;
}

}  // namespace

std::vector<UnmetDemand> FindUnmetDemand(const State& state) {
  std::map<uint64_t, const Shape*> shapes;
  for (const auto& [selector, pool] : state.node_index.pools())
    shapes.insert(pool.shapes.begin(), pool.shapes.end());
  absl::flat_hash_map<std::pair<const Totals*, Kind>, int64_t> counted;
  std::vector<UnmetDemand> unmet;
  for (const auto& [id, shape] : shapes) {
    int64_t allocations = 0;
    for (const auto& [group_id, group] : shape->groups) {
      if (group->pending == 0 || FindSizeBar(*group->part->queue, shape->amounts).queue != nullptr)
        continue;
      int64_t count = PendingOfAppsThatMayStart(*group);
      const std::vector<Cap> caps = CapsOn(*group, state.kinds);
      for (const auto [totals, kind, most] : caps)
        count = std::clamp<int64_t>(
            (most - totals->usage()[kind] - counted[{totals, kind}]) / shape->amounts[kind], 0,
            count);
      count -= count % shape->members;
      for (const auto [totals, kind, most] : caps)
        counted[{totals, kind}] += count * shape->amounts[kind];
      allocations += count;
    }
    if (allocations > 0) unmet.push_back({shape, allocations});
  }
  return unmet;
}

}  // namespace fairshare
