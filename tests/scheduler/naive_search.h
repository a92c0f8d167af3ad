// The order of grants, worked out from scratch by scanning and sorting: the twin of the Search.
#pragma once

#include "scheduler/state.h"

namespace fairshare {

// Null if nothing fits anywhere.
const Request* NaiveNextGrant(const State& state);

// Whether granting it there would break no rule.
bool MayGrant(const State& state, const Request& request, const Node& node);

}  // namespace fairshare
