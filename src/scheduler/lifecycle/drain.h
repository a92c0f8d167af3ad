// What operators ask of nodes. A node that drains takes no new work and is no part of the capacity
// that the queues share. It stays so, through restarts of its own, until it is undrained.
#pragma once

#include "absl/status/statusor.h"
#include "scheduler/state.h"

namespace fairshare {

// Draining again replaces the reason and the deadline.
absl::StatusOr<const Node*> DrainNode(State& state, absl::string_view name, Drain drain);
absl::StatusOr<const Node*> UndrainNode(State& state, absl::string_view name);
// With `force`, what runs there is pending again. Otherwise the node must be empty.
absl::Status RemoveNode(State& state, absl::string_view name, bool force);

void WatchDrain(State& state, const Node& node);
void OnDrainTimer(State& state, NodeId id);

}  // namespace fairshare
