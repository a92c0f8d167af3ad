// The rules of preemption, worked out from the allocations alone. For nodes with no heavy
// resources.
#pragma once

#include "scheduler/inspect/core_view.h"

namespace fairshare {

// Rules 1 to 3 and the protections of rule 5, for every preemption that is under way.
void ExpectPreemptionsKeepTheRules(const CoreView& view);
// The order of rule 5, for a hold that has just been made.
void ExpectVictimsAreTheCheapest(const CoreView& view, const Hold& hold);

}  // namespace fairshare
