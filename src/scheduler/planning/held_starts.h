// Starts the requests for which room has been kept, before the search offers it to anybody else.
#pragma once

#include "scheduler/planning/context.h"

namespace fairshare {

void StartHeld(const PlanningContext& context);

}  // namespace fairshare
