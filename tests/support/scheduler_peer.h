// The layers of a core, for tests and benchmarks that drive some of them by hand.
#pragma once

#include "scheduler/scheduler.h"

namespace fairshare {

struct SchedulerPeer {
  explicit SchedulerPeer(Scheduler& core)
      : ledger(core.ledger_),
        placer(core.placer_),
        executor(core.executor_),
        planning(core.planner_.view()) {}

  Ledger& ledger;
  Placer& placer;
  Executor& executor;
  PlanningView planning;
};

}  // namespace fairshare
