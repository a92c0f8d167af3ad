// What a limit bars. Pure functions, shared by the search, the shares, the audit and explanations.
#pragma once

#include "scheduler/model/queue.h"
#include "scheduler/placement/node_index.h"
#include "scheduler/tree/keys.h"

namespace fairshare {

struct LimitBar {
  Account* account = nullptr;  // Null if nothing bars.
  std::optional<Kind> kind;    // Absent if it is the number of apps.
};

// One driver may always run, or a small queue could run nothing at all.
inline bool IsExemptAsOnlyDriver(Holder holder, int64_t others_running) {
  return holder == Holder::kDrivers && others_running <= 0;
}

// The first quota that one more allocation for this group would pass.
inline LimitBar FindLimitBar(const ShapeGroup& group, MaxCheck check) {
  const bool now = check != MaxCheck::kEvenIfEmpty;
  for (Account* const account : group.limits) {
    const Quota& quota = *account->quota;
    if (group.unstarted && quota.max_apps && (now ? account->started_apps : 0) >= *quota.max_apps)
      return {account};
    if (IsExemptAsOnlyDriver(account->holder, now ? account->totals.running() : 0)) continue;
    for (const Kind kind : group.shape->kinds & quota.kinds) {
      if ((now ? account->totals.usage()[kind] : 0) + group.shape->total[kind] > quota.max[kind])
        return {account, kind};
    }
  }
  return {};
}

// The nearest `max_allocation` on the path that these amounts are above.
inline MaxBar FindSizeBar(const Queue& leaf, const Quantities& amounts) {
  for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    for (const Kind kind : queue->max_allocation_kinds) {
      if (amounts[kind] > queue->max_allocation[kind]) return {queue, kind};
    }
  }
  return {};
}

inline bool IsViable(const ShapeGroup& group) {
  const Queue& leaf = *group.part->queue;
  const bool a_node_could_hold_it =
      group.shape->possible &&
      (group.shape->pool->reserving == 0 || NodeIndex::CouldEverHold(*group.shape, &leaf));
  return a_node_could_hold_it &&
         FindMaxBar(leaf, *group.shape, MaxCheck::kEvenIfEmpty).queue == nullptr &&
         FindSizeBar(leaf, group.shape->amounts).queue == nullptr &&
         FindLimitBar(group, MaxCheck::kEvenIfEmpty).account == nullptr;
}

// The most allocations that the group's quotas would let it hold if it had them to itself.
inline int64_t MostAllowed(const ShapeGroup& group) {
  int64_t most = std::numeric_limits<int64_t>::max();
  for (const Account* const account : group.limits) {
    for (const Kind kind : group.shape->kinds & account->quota->kinds) {
      most = std::min(most,
                      std::max<int64_t>(1, account->quota->max[kind] / group.shape->amounts[kind]));
    }
  }
  return most;
}

// The most allocations that the group's quotas have room for now.
inline int64_t RoomInLimits(const ShapeGroup& group) {
  int64_t most = std::numeric_limits<int64_t>::max();
  for (const Account* const account : group.limits) {
    const int64_t least =
        IsExemptAsOnlyDriver(account->holder, account->totals.running()) ? group.shape->members : 0;
    for (const Kind kind : group.shape->kinds & account->quota->kinds) {
      const int64_t room = account->quota->max[kind] - account->totals.usage()[kind];
      most = std::min(most, std::max(least, room / group.shape->amounts[kind]));
    }
  }
  return most;
}

}  // namespace fairshare
