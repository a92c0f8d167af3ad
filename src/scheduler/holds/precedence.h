// How two leaves stand to each other, and when waiting work goes before a hold that is already
// there.
#pragma once

#include "scheduler/accounting/keys.h"
#include "scheduler/model/app.h"
#include "scheduler/model/hold.h"
#include "scheduler/tables/queue_tree.h"

namespace fairshare {

// The highest queue on the path of `leaf` that is not on the path of `other`, a different leaf.
inline const Queue& BranchOf(const Queue& leaf, const Queue& other) {
  const Queue* branch = &leaf;
  while (!IsWithin(other, *branch->parent)) branch = branch->parent;
  return *branch;
}

inline bool IsBelowShare(const Request& request) {
  return IsBelowShare(*request.leaf, request.shape->kinds, request.leaf->totals.usage());
}

// A lower usage / share is not enough: the others' falls as a hold gathers room, so no large hold
// would ever complete.
inline bool Outranks(const Request& request, const Hold& hold) {
  const Request& holder = *hold.request;
  if (hold.preempts()) return false;
  if (request.leaf == holder.leaf)
    return request.app->facts.settings.priority > holder.app->facts.settings.priority;
  if (MinCovers(BranchOf(*holder.leaf, *request.leaf), holder.shape->kinds)) return false;
  return MinCovers(BranchOf(*request.leaf, *holder.leaf), request.shape->kinds) ||
         (IsBelowShare(request) && !IsBelowShare(holder));
}

}  // namespace fairshare
