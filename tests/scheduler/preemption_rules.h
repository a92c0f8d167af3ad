// The rules of preemption, worked out from the allocations alone. For nodes with no heavy
// resources.
#pragma once

#include "scheduler/state.h"

namespace fairshare {

// Rules 1 to 3 and the protections of rule 5, for every preemption that is under way.
void ExpectPreemptionsKeepTheRules(const State& state);
// The order of rule 5, for a claim that has just been made.
void ExpectVictimsAreTheCheapest(const State& state, const Claim& claim);

}  // namespace fairshare
