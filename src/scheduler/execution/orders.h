// What a node is told to start and stop.
//
// Allocation ids only rise, so one id, the order cursor, says which start orders a node has seen.
// Starts beyond it can always be sent again, and the node ignores any at or below it.
#pragma once

#include <vector>

#include "scheduler/tables/allocation_table.h"

namespace fairshare {

struct Orders {
  bool empty() const { return start.empty() && stop.empty() && warn.empty() && limits.empty(); }
  std::vector<const Allocation*> start;
  std::vector<AllocationId> stop;
  std::vector<AllocationId> warn;         // They are under notice of preemption.
  std::vector<const Allocation*> limits;  // Their time limits may have changed.
  AllocationId cursor{};

  bool more = false;  // Some starts were left for the next call.
};

// Makes the next TakeOrders repeat all that the node has not confirmed, for a reply that may be
// the only one to reach it.
void RepeatOrders(Node& node);

// The orders that have not been sent yet, up to about a megabyte. It reuses the space in `orders`.
void TakeOrders(const AllocationTable& allocations, Node& node, Orders& orders);

}  // namespace fairshare
