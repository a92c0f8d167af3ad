// Turns a log into a scenario for one cluster and queue file.
#pragma once

#include <string>
#include <vector>

#include "sim/scenario.h"
#include "sim/trace/trace.h"

namespace fairshare {

struct ReplayCluster {
  int64_t nodes = 0;
  std::string resources;  // Of each, as "cpu=64,memory=256Gi".
};

struct Replay {
  Scenario scenario;
  RowCounts left_out;  // The trace's own, and the jobs that this cluster could never run.
  RowCounts adjusted;  // Jobs that run, though not quite as logged.
};

// One queue that serves in order of submission.
Config FirstComeConfig();

absl::StatusOr<Replay> MakeReplay(const Trace& trace, const ReplayCluster& cluster, Config config);

}  // namespace fairshare
