// Room that is kept for a waiting request. Holds are not stored, but made again after a restart.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "resources/quantities.h"
#include "scheduler/model/specs.h"

namespace fairshare {

struct Hold;
struct Node;
struct Request;

// So many allocations on one node.
struct Site {
  Node* node = nullptr;
  int64_t count = 0;
};

// A hold's part of one node.
struct NodeHold {
  Hold* hold = nullptr;
  int64_t count = 0;
  int64_t ready = 0;   // How many of them the node has room for by now.
  Quantities yielded;  // Free room that a preemption leaves to the hold that was there first.
};

// The triggers that have fired for a request.
struct Triggers {
  bool any() const { return min || share || priority; }

  bool min = false;
  bool share = false;
  bool priority = false;
};

// A plain hold waits for work to end, and is for one allocation or one gang. One that preempts has
// victims, and may be for many.
struct Hold {
  bool preempts() const { return triggers.any(); }

  uint64_t id = 0;
  Request* request = nullptr;
  int64_t count = 0;
  int64_t ready = 0;        // The sum over its nodes.
  std::vector<Site> sites;  // None while it is a max that it waits for.

  absl::Time since;
  int64_t running_under_max = 0;  // While it waits for one: the fewest seen.
  absl::Time progressed;          // When work that was there before it last ended.
  // By the time limits of the work in its way. Infinite if some of that has none.
  absl::Time starts_by = absl::InfiniteFuture();

  uint64_t compared_at = 0;  // NodeIndex::room_version() when its nodes were compared with others.

  Triggers triggers;
  bool yields = true;  // To the plain holds on its nodes.
  std::vector<AllocationId> victims;
};

}  // namespace fairshare
