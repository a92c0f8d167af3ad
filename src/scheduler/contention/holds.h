// Decides which requests hold room, and where.
//
// One plain claim, the lead, holds all that it needs. It goes to the first in line and stays with
// it until that starts or is outranked. The others share a tenth of the cluster.
#pragma once

#include <vector>

#include "scheduler/state.h"

namespace fairshare {

// When the plain claim goes if none of the work in its way ends first.
absl::Time LapseOf(const Claim& claim);

// Drops and moves the plain claims, and then goes down the line until a request fits, backfilling
// and holding. `pick` is the grant that is about to be made, or null. Returns the work done.
int64_t ReviewHolds(State& state, const std::vector<Request*>& line, const Pick* pick);

}  // namespace fairshare
