// All that is stored, from which a core can be rebuilt.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "scheduler/model/changes.h"

namespace fairshare {

struct RequestFacts {
  AppId app{};
  uint32_t ordinal = 0;
  RequestSpec spec;
  RequestProgress progress;
  std::optional<absl::Time> asked;  // Older formats do not have it.
  uint64_t last_event = 0;          // Of the app, when the request last changed.
  uint64_t environment_id = 0;      // 0 if its environment was stored with it.
};

struct LagFacts {
  std::string parent;  // Its path, in lowercase.
  std::string name;    // Of a user, or the lowercase path of a queue.
  NamedAmounts owed;   // In lane units times seconds. Empty once it has faded.
};

// The lists may be in any order.
struct Facts {
  absl::Time clock = absl::UnixEpoch();
  AppId last_app{};
  AllocationId last_allocation{};
  NodeId last_node{};
  std::map<std::string, Unit> kinds;
  std::map<std::string, PastUsage> pasts;  // By lowercase path.
  std::vector<LagFacts> lags;
  std::vector<NodeFacts> nodes;
  std::vector<AppFacts> apps;
  std::vector<RequestFacts> requests;
  std::vector<Rerun> reruns;
  std::vector<AllocationFacts> allocations;
  std::vector<Booking> bookings;
  // Queue files that are no longer in force, newest first. Leaves drain under their settings.
  std::vector<Config> earlier_configs;
};

}  // namespace fairshare
