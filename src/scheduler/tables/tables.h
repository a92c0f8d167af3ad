// All that exists, by id and by name, and the list of what has changed. Nothing here decides.
#pragma once

#include <deque>
#include <set>
#include <utility>

#include "scheduler/model/changes.h"
#include "scheduler/tables/allocation_table.h"
#include "scheduler/tables/app_table.h"
#include "scheduler/tables/node_table.h"
#include "scheduler/tables/queue_tree.h"
#include "scheduler/tables/timers.h"
#include "scheduler/tables/user_loads.h"

namespace fairshare {

// What has ended, oldest first.
struct Past {
  std::deque<App*> apps;
  std::deque<AppId> with_environments;  // They failed, and may be run again.
  std::deque<Allocation*> allocations;
  std::set<std::pair<absl::Time, NodeId>> nodes;  // The lost ones, by when they were last heard.
};

struct Tables {
  explicit Tables(const Config& config) : kinds(KindsOf(config)), tree(config, kinds) {}

  absl::Time now = absl::UnixEpoch();
  KindTable kinds;
  QueueTree tree;
  NodeTable nodes;
  AppTable apps;
  AllocationTable allocations;
  std::map<std::string, Booking> bookings;
  Past past;
  Timers timers;
  Changes changes;
  UserLoads loads{changes};
};

}  // namespace fairshare
