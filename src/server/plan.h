// Tries a reload on a core of its own. The same stretch of time is run with the reload and without,
// so that only what the reload causes is reported. Any thread may call it.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "fairshare/v1/plan_service.pb.h"
#include "scheduler/commands/restore.h"

namespace fairshare {

// The daemon's cluster as a second core needs it.
struct ClusterCopy {
  Config config;
  Facts facts;
  absl::Time now;
  absl::flat_hash_set<NodeId> unreachable;  // The store does not say.
};

absl::Status PlanReload(const ClusterCopy& cluster, const Config& next,
                        v1::PlanConfigResponse& plan);

}  // namespace fairshare
