// The waiting requests in the order in which they would be granted, were there room for all.
#pragma once

#include "scheduler/planning/context.h"

namespace fairshare {

// Only the first of each leaf are listed: at least 16, and more when few leaves wait. Work that a
// max bars is listed, and work that a limit has stopped is not.
std::vector<Request*> Line(const PlanningView& view);

}  // namespace fairshare
