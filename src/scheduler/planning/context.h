// What the parts of planning are handed.
#pragma once

#include <vector>

#include "scheduler/execution/executor.h"
#include "scheduler/planning/pacing.h"

namespace fairshare {

// For the parts that work out what would happen, and change nothing.
struct PlanningView {
  const Tables& tables;
  const Ledger& ledger;
  const ShareKeeper& shares;
  const Holds& holds;
  const Executor::Deadlines& deadlines;
};

// For those that also act on the result.
struct PlanningContext {
  absl::Time now() const { return tables.now; }

  const PlanningView view;
  Tables& tables;
  ShareKeeper& shares;
  Placer& placer;
  Holds& holds;
  Executor& executor;
  Pacing& pacing;
};

}  // namespace fairshare
