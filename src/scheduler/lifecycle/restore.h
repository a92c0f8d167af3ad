// Rebuilds a core from stored facts alone. Totals, orders and shares are all computed afresh.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "scheduler/state.h"

namespace fairshare {

struct RequestFacts {
  AppId app{};
  uint32_t ordinal = 0;
  RequestSpec spec;
  RequestProgress progress;
  uint64_t last_event = 0;  // Of the app, when the request last changed.
};

// The lists may be in any order.
struct Facts {
  absl::Time clock = absl::UnixEpoch();
  AppId last_app{};
  AllocationId last_allocation{};
  NodeId last_node{};
  std::map<std::string, Unit> kinds;
  std::map<std::string, PastUsage> pasts;  // By lowercase path.
  std::vector<NodeFacts> nodes;
  std::vector<AppFacts> apps;
  std::vector<RequestFacts> requests;
  std::vector<Rerun> reruns;
  std::vector<AllocationFacts> allocations;
};

// `state` must be new. Nodes come back unreachable and must register; apps whose queue is gone get
// one that drains. After a failure the state is of no use.
absl::Status Restore(State& state, Facts facts);

}  // namespace fairshare
