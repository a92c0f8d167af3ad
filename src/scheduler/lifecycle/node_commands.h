// What nodes tell the core, and the orders that they get back.
//
// Allocation ids only rise, so one id, the order cursor, says which start orders a node has seen.
// Starts beyond it can always be sent again, and the node ignores any at or below it.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "scheduler/state.h"

namespace fairshare {

// All or nothing. Registering again is how a node changes size and how it resyncs.
absl::Status RegisterNodes(State& state, std::vector<Registration> registrations);

// The node leaves the cluster, and its work is pending again.
absl::Status UnregisterNode(State& state, absl::string_view name);

struct Heartbeat {
  uint64_t sequence = 0;  // One more than the last, or than the registration's. 0 skips the check.
  AllocationId order_cursor{};
  absl::Span<const Exit> exits;
};

// Afterwards `node.must_register` says whether to ask the node for a resync.
absl::Status ApplyHeartbeat(State& state, Node& node, const Heartbeat& heartbeat);

struct Orders {
  std::vector<const Allocation*> start;
  std::vector<AllocationId> stop;
  std::vector<AllocationId> warn;  // They are under notice of preemption.
  AllocationId cursor{};

  bool more = false;  // Some starts were left for the next call.
};

// Makes the next TakeOrders repeat all that the node has not confirmed, for a reply that may be
// the only one to reach it.
void RepeatOrders(Node& node);

// The orders that have not been sent yet, up to about a megabyte. It reuses the space in `orders`.
void TakeOrders(const State& state, Node& node, Orders& orders);

}  // namespace fairshare
