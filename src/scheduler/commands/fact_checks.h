// Checks of stored facts. Checksums catch a disk's faults, but not a store that was edited or
// wrongly written. These ask only for what the core relies on, never for all that is asked of new
// input, so that a stricter release still opens what an earlier one stored.
#pragma once

#include "absl/status/status.h"
#include "scheduler/model/facts.h"

namespace fairshare {

// "the store is damaged: app 7 ...".
absl::Status DamagedFact(absl::string_view what, uint64_t id, absl::string_view how);

// Each fact by itself. Nodes, apps and allocations must be in the order of their ids.
absl::Status CheckFacts(const Facts& facts);

// Before an allocation that has not ended is linked to its request and node.
absl::Status CheckRunning(const AllocationFacts& allocation, const Request& request,
                          const Node& node);

// Once the request has its reruns.
absl::Status CheckIndexesLeft(const Request& request, int64_t running);

}  // namespace fairshare
