// The order of grants, worked out from scratch by scanning and sorting: the twin of the Search.
#pragma once

#include "scheduler/inspect/core_view.h"

namespace fairshare {

// Null if nothing fits anywhere.
const Request* NaiveNextGrant(const CoreView& view);

// Whether granting it there would break no rule.
bool MayGrant(const CoreView& view, const Request& request, const Node& node);

}  // namespace fairshare
