// When holds and preemption are looked at. Each function returns true if it changed anything.
#pragma once

#include "scheduler/state.h"

namespace fairshare {

// The search has passed over some work, which may be owed the room that `pick` is about to take.
bool ReviewBeforeGrant(State& state, const Pick& pick);
// Nothing more fits.
bool ReviewWhenSettled(State& state);

absl::Time NextReview(const State& state);

// When a preemption, a drain or the end of a preference may next change what runs.
absl::Time NextUpheaval(const State& state);

}  // namespace fairshare
