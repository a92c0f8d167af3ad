// How two requests stand to each other, and when waiting work goes before a hold that is there.
#pragma once

#include "scheduler/accounting/keys.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/model/app.h"
#include "scheduler/model/hold.h"

namespace fairshare {

// The highest part on the path of `one` that is not above `other`, which has another contender.
inline const Part& BranchOf(const Request& one, const Request& other) {
  const Part* branch = one.part;
  while (!IsWithin(*other.contender, *branch->owner->parent)) branch = branch->parent;
  return *branch;
}

inline double OwedHours(const Request& request) { return OwedHours(*request.part); }

// Work that has a hold of its own, or preempts, passes what is kept under a max or limit, unless
// that is for an overdue request.
inline bool IsCapKeptFrom(const Request& request, absl::Time now) {
  const Bar bar = FindBar(*request.group, now);
  if (!bar || std::ranges::any_of(request.holds, &Hold::overdue)) return false;
  return std::ranges::any_of(
      bar.account != nullptr ? bar.account->holds : bar.queue->holds,
      [&](const Hold* hold) { return hold->overdue && !hold->LetsIn(*request.group, now); });
}

// A lower usage / share is not enough: the others' falls as a hold gathers room, so no large hold
// would ever complete. Their lag only grows meanwhile, so a much larger one is.
inline bool Outranks(const Request& request, const Hold& hold) {
  constexpr double kMuchMoreHours = 2;
  const Request& holder = *hold.request;
  if (hold.preempts()) return false;
  if (request.contender == holder.contender)
    return request.app->facts.settings.priority > holder.app->facts.settings.priority;
  const Part& own = BranchOf(request, holder);
  const Part& other = BranchOf(holder, request);
  if (MinCovers(*other.owner, other.kinds)) return false;
  if (MinCovers(*own.owner, own.kinds)) return true;
  // Work with more nodes to choose from gives way.
  if (hold.overdue || request.shape->pool->nodes > holder.shape->pool->nodes) return false;
  const double more = OwedHours(request) - OwedHours(holder);
  return more > kDeepDebtHours ||
         std::min(more, own.owed_hours - other.owed_hours) > kMuchMoreHours;
}

}  // namespace fairshare
