// Everything the core knows, as the small parts that each look after one concern.
// The commands in lifecycle/ are functions over it. One thread owns it.
#pragma once

#include <deque>
#include <set>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/time/time.h"
#include "base/limits.h"
#include "resources/kind_table.h"
#include "scheduler/lifecycle/allocation_table.h"
#include "scheduler/lifecycle/app_table.h"
#include "scheduler/lifecycle/node_table.h"
#include "scheduler/lifecycle/timers.h"
#include "scheduler/model/changes.h"
#include "scheduler/model/claim.h"
#include "scheduler/model/reviews.h"
#include "scheduler/placement/node_index.h"
#include "scheduler/placement/placer.h"
#include "scheduler/placement/shape_table.h"
#include "scheduler/shares/share_keeper.h"
#include "scheduler/shares/steady_shares.h"
#include "scheduler/tree/ledger.h"
#include "scheduler/tree/queue_tree.h"

namespace fairshare {

// How much of the past is remembered.
struct Retention {
  size_t apps = limits::kEndedApps;
  size_t allocations = limits::kEndedAllocations;
  size_t nodes = limits::kLostNodes;
};

struct SchedulerOptions {
  Timeouts timeouts;
  Retention retention;
};

// What has ended, oldest first.
struct Past {
  std::deque<App*> apps;
  std::deque<Allocation*> allocations;
  std::set<std::pair<absl::Time, NodeId>> nodes;  // The lost ones, by when they were last heard.
};

// The built-in kinds and those that a checked config declares.
KindTable KindsOf(const Config& config);

struct State {
  State(const Config& config, const SchedulerOptions& options)
      : options(options), kinds(KindsOf(config)), tree(config, kinds) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() = default;

  SchedulerOptions options;
  absl::Time now = absl::UnixEpoch();
  KindTable kinds;
  QueueTree tree;
  Ledger ledger{tree, now};
  NodeTable nodes;
  NodeIndex node_index;
  ShapeTable shapes{node_index, ledger};
  AppTable apps;
  AllocationTable allocations;
  Placer placer{tree, ledger, node_index};
  ShareKeeper shares{tree, ledger, apps, now};
  SteadyShares steady_shares{tree};
  Timers timers;       // For silence and leases.
  Timers work_timers;  // For all that starts or stops work while everybody is well.
  // When each running allocation with a time limit must stop.
  absl::btree_set<std::pair<absl::Time, AllocationId>> deadlines;
  Claims claims;
  Reviews reviews;
  Past past;
  Changes changes;

  // The sum over the nodes in service. The tree learns of it once for a batch of changes.
  Quantities capacity;
  bool cluster_changed = false;
  uint64_t driver_limits_version = 0;  // Of the tree, when they were last worked out.
  bool settled = true;                 // The last Schedule left nothing that fits.
  // Silence before this was the core's own, and counts against no node or lease.
  absl::Time listening_since = absl::InfinitePast();
  absl::Time mass_silence_seen = absl::InfinitePast();
};

}  // namespace fairshare
