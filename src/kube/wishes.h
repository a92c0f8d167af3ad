// Decides what to ask for on behalf of a workload's waiting pods, gangs included.
#pragma once

#include "kube/fit.h"
#include "kube/gang.h"

namespace fairshare::kube {

struct Plan {
  Wishes wishes;
  // The pods that have room and may be bound together.
  Pods to_bind;
  // Those that have waited too long for the rest of their gang.
  Pods to_unplace;
};

// It also sets the workload's timers, and the hindrance of each pod that is not asked for.
// `largest` is as in NodeLink.
Plan PlanFor(Workload& workload, const Mirror& mirror, Fit& fit, const Amounts& largest);

}  // namespace fairshare::kube
