// What the end of one member means for the rest of a gang.
#pragma once

#include "scheduler/state.h"

namespace fairshare {

// A member that was lost, or that failed, takes the others along.
void StopRestOfGang(State& state, const Allocation& ended);
// As its last member ends. If any was lost, the whole gang is to run again.
void RegroupGang(State& state, Request& gang);

}  // namespace fairshare
