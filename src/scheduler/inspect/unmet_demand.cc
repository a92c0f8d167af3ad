#include "scheduler/inspect/unmet_demand.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "scheduler/accounting/limits.h"

namespace fairshare {

namespace {

// Adds up what would start, within the maxes and limits that more nodes would not raise.
class Headcount {
 public:
  explicit Headcount(const KindTable& kinds) : kinds_(kinds) {}

  // Returns how many of `count` it has added.
  int64_t Add(const ShapeGroup& group, int64_t count) {
    const Shape& shape = *group.shape;
    const auto of_queue = [&](const Queue& queue, Kind kind) {
      return Taken(queue.totals, queue.settings.max, kind);
    };
    const auto of_account = [&](const Account& account) {
      Load load{.allocations = 1};
      for (const Kind kind : shape.kinds)
        load.usage[kind] = Taken(account.totals, LimitOf(account).max, kind);
      return load;
    };
    count = std::min({count, AllowedByMaxes(*group.leaf, shape, of_queue).allocations,
                      AllowedByLimits(group, of_account).allocations});
    count = std::max<int64_t>(0, count - count % shape.members);
    for (const Queue* queue = group.leaf; queue != nullptr; queue = queue->parent)
      added_[&queue->totals].AddTimes(shape.amounts, shape.kinds, count);
    for (const Account* const account : group.limits)
      added_[&account->totals].AddTimes(shape.amounts, shape.kinds, count);
    return count;
  }

 private:
  static const Limit& LimitOf(const Account& account) {
    const bool named = account.queue->quotas.contains({account.holder, account.name});
    return *std::ranges::find_if(account.queue->settings.limits, [&](const Limit& limit) {
      return limit.holder == account.holder && limit.name == (named ? account.name : "*");
    });
  }

  // A bound that is no fixed amount grows with the cluster, and so has room for all demand.
  int64_t Taken(const Totals& totals, const Bound& bound, Kind kind) {
    if (!bound.amounts.contains(kinds_.name(kind))) return 1 - limits::kTotalUnits;
    return totals.usage()[kind] + added_[&totals][kind];
  }

  const KindTable& kinds_;
  absl::flat_hash_map<const Totals*, Quantities> added_;
};

int64_t PendingOfAppsThatMayStart(const ShapeGroup& group) {
  int64_t places = std::ssize(group.waiting);
  for (const Account* const account : group.limits) {
    if (group.unstarted && account->quota->max_apps)
      places = std::min(places, *account->quota->max_apps - account->started_apps);
  }
  if (places == std::ssize(group.waiting)) return group.pending;
  int64_t pending = 0;
  group.waiting.Visit([&](const KeyHeap<Ask>::Slot& slot) {
    if (places-- <= 0) return true;
    for (const Request* const request : slot.item->waiting) pending += request->pending;
    return false;
  });
  return pending;
}

}  // namespace

std::vector<UnmetDemand> FindUnmetDemand(const CoreView& view) {
  Headcount headcount(view.kinds);
  std::vector<UnmetDemand> unmet;
  for (const auto& [id, shape] : view.placer.shapes().by_id()) {
    int64_t allocations = 0;
    for (const auto& [group_id, group] : shape->groups) {
      if (group->pending == 0 || FindSizeBar(*group->leaf, shape->amounts)) continue;
      allocations += headcount.Add(*group, PendingOfAppsThatMayStart(*group));
    }
    if (allocations > 0) unmet.push_back({shape, allocations});
  }
  return unmet;
}

}  // namespace fairshare
