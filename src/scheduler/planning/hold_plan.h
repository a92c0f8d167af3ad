// Decides which requests hold room, and where.
//
// One plain hold, the lead, holds all that it needs. It goes to the first in line and stays with
// it until that starts or is outranked. The others share a tenth of the cluster.
#pragma once

#include "scheduler/planning/context.h"

namespace fairshare {

// When the plain hold goes if none of the work in its way ends first.
absl::Time LapseOf(const Hold& hold);

// Starts the requests for which room has been kept, before the search offers it to anybody else.
void StartHeld(const PlanningContext& context);

// Drops and moves the plain holds, and then goes down the line until a request fits, backfilling
// and holding. `pick` is the grant that is about to be made, or null. Returns the work done.
int64_t PlanHolds(const PlanningContext& context, const std::vector<Request*>& line,
                  const Pick* pick);

}  // namespace fairshare
