// Whether work fits under every max and limit on its path, and if not, which of them refuses.
// Callers differ only in what they count as taken.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "scheduler/model/app.h"
#include "scheduler/model/hold.h"
#include "scheduler/model/queue.h"

namespace fairshare {

// What refuses. It is false if nothing does.
struct Bar {
  explicit operator bool() const { return queue != nullptr; }

  const Queue* queue = nullptr;
  Account* account = nullptr;  // Null if it is a setting of the queue itself.
  std::optional<Kind> kind;    // Absent if it is the number of apps.
};

// How many more allocations of a shape fit, and the first thing that has no room for its next.
struct Allowance {
  void Limit(int64_t most, const Shape& shape, const Bar& by) {
    if (most < shape.members && !bar) bar = by;
    allocations = std::min(allocations, most);
  }

  int64_t allocations = std::numeric_limits<int64_t>::max();
  Bar bar;
};

// `taken(queue, kind)` is what counts against that queue's max. The nearest comes first.
template <typename Taken>
Allowance AllowedByMaxes(const Queue& leaf, const Shape& shape, const Taken& taken) {
  Allowance allowed;
  for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    for (const Kind kind : shape.kinds & queue->max_kinds) {
      allowed.Limit((queue->max[kind] - taken(*queue, kind)) / shape.amounts[kind], shape,
                    {queue, nullptr, kind});
    }
  }
  return allowed;
}

// What counts against an account's quota.
struct Load {
  static Load Of(const Account& account) {
    return {account.totals.usage(), account.totals.running(), account.started_apps};
  }

  Quantities usage;
  int64_t allocations = 0;
  int64_t started_apps = 0;
};

// One driver may always run, or a small queue could run nothing at all.
inline bool IsExemptAsOnlyDriver(Holder holder, int64_t others_running) {
  return holder == Holder::kDrivers && others_running <= 0;
}

template <typename LoadOf>
Allowance AllowedByLimits(const ShapeGroup& group, const LoadOf& load_of) {
  const Shape& shape = *group.shape;
  Allowance allowed;
  for (Account* const account : group.limits) {
    const Quota& quota = *account->quota;
    const Load load = load_of(*account);
    if (group.unstarted && quota.max_apps && load.started_apps >= *quota.max_apps)
      allowed.Limit(0, shape, {account->queue, account});
    const int64_t least =
        IsExemptAsOnlyDriver(account->holder, load.allocations) ? shape.members : 0;
    for (const Kind kind : shape.kinds & quota.kinds) {
      allowed.Limit(std::max(least, (quota.max[kind] - load.usage[kind]) / shape.amounts[kind]),
                    shape, {account->queue, account, kind});
    }
  }
  return allowed;
}

enum class MaxCheck : uint8_t {
  kDespitePlainHolds,  // Only what is being preempted for counts as taken.
  kDespiteHolds,
  kEvenIfEmpty,
};

inline Bar FindMaxBar(const Queue& leaf, const Shape& shape, MaxCheck check) {
  const auto taken = [&](const Queue& queue, Kind kind) -> int64_t {
    if (check == MaxCheck::kEvenIfEmpty) return 0;
    return queue.totals.usage()[kind] +
           (check == MaxCheck::kDespitePlainHolds ? queue.preempting[kind] : 0);
  };
  return AllowedByMaxes(leaf, shape, taken).bar;
}

inline Bar FindLimitBar(const ShapeGroup& group) { return AllowedByLimits(group, Load::Of).bar; }

// What these holds keep from the group, under a max or a limit.
inline Quantities HeldFrom(const ShapeGroup& group, const std::vector<Hold*>& holds,
                           absl::Time now) {
  Quantities held;
  for (const Hold* const hold : holds) {
    const Shape& shape = *hold->request->shape;
    if (!hold->LetsIn(group, now)) held.AddTimes(shape.amounts, shape.kinds, hold->count);
  }
  return held;
}

// Of a queue or an account, under that max, beside all that is held.
template <typename Owner>
bool HasLessRoomThan(const Owner& owner, const Quantities& max, KindSet kinds,
                     const Quantities& amounts) {
  for (const Kind kind : kinds) {
    if (owner.totals.usage()[kind] + owner.held[kind] + amounts[kind] > max[kind]) return true;
  }
  return false;
}

// Whether any max or limit would bar it if all that is held were taken. That is cheap to tell.
inline bool IsNearACap(const ShapeGroup& group) {
  const Shape& shape = *group.shape;
  for (const Account* const account : group.limits) {
    const Quota& quota = *account->quota;
    if ((group.unstarted && quota.max_apps) ||
        HasLessRoomThan(*account, quota.max, shape.kinds & quota.kinds, shape.total))
      return true;
  }
  for (const Queue* queue = group.leaf; queue != nullptr; queue = queue->parent) {
    if (HasLessRoomThan(*queue, queue->max, shape.kinds & queue->max_kinds, shape.total))
      return true;
  }
  return false;
}

// The max or limit that has no room for the group's next allocation or gang, beside what is held.
inline Bar FindBar(const ShapeGroup& group, absl::Time now) {
  if (!IsNearACap(group)) return {};
  const auto of_queue = [&](const Queue& queue, Kind kind) {
    const int64_t usage = queue.totals.usage()[kind];
    KindSet alone;
    alone.Add(kind);
    return usage +
           (queue.held[kind] > 0 && HasLessRoomThan(queue, queue.max, alone, group.shape->total)
                ? HeldFrom(group, queue.holds, now)[kind]
                : 0);
  };
  const auto of_account = [&](const Account& account) {
    Load load = Load::Of(account);
    if (!account.holds.empty()) load.usage += HeldFrom(group, account.holds, now);
    return load;
  };
  const Bar bar = AllowedByLimits(group, of_account).bar;
  return bar ? bar : AllowedByMaxes(*group.leaf, *group.shape, of_queue).bar;
}

// For amounts that are no number of allocations: the first of `kinds` that is above `max`.
inline std::optional<Kind> KindAbove(const Quantities& max, KindSet kinds,
                                     const Quantities& amounts) {
  for (const Kind kind : kinds) {
    if (amounts[kind] > max[kind]) return kind;
  }
  return std::nullopt;
}

// The nearest `max_allocation` on the path that these amounts are above.
inline Bar FindSizeBar(const Queue& leaf, const Quantities& amounts) {
  for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    if (const auto kind = KindAbove(queue->max_allocation, queue->max_allocation_kinds, amounts))
      return {queue, nullptr, kind};
  }
  return {};
}

// The limit or max that the group's next allocation or gang would pass even if nothing else ran.
inline Bar FindLastingBar(const ShapeGroup& group) {
  const Bar bar = AllowedByLimits(group, [](const Account& /*any*/) { return Load(); }).bar;
  return bar ? bar : FindMaxBar(*group.leaf, *group.shape, MaxCheck::kEvenIfEmpty);
}

inline bool IsViable(const ShapeGroup& group) {
  return group.placeable && !FindSizeBar(*group.leaf, group.shape->amounts) &&
         !FindLastingBar(group);
}

// The most allocations that the group's quotas would let it hold if it had them to itself.
inline int64_t MostAllowed(const ShapeGroup& group) {
  const auto alone = [](const Account& /*any*/) { return Load{.allocations = 1}; };
  return std::max<int64_t>(1, AllowedByLimits(group, alone).allocations);
}

}  // namespace fairshare
