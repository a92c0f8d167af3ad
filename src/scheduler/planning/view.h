// What planning decides from. It can change none of it.
#pragma once

#include "scheduler/execution/executor.h"

namespace fairshare {

struct PlanningView {
  absl::Time now() const { return tables.now; }

  const Tables& tables;
  const Ledger& ledger;
  const ShareKeeper& shares;
  const NodeIndex& index;
  const Holds& holds;
  const Executor::Deadlines& deadlines;
  const absl::Time& demand_changed;  // By a submission, an update, a reload or a change of nodes.
};

}  // namespace fairshare
