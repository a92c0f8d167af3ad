// Recomputes every cached value from the allocations and requests, and compares. It takes time in
// proportion to the whole state.
#pragma once

#include <string>
#include <vector>

#include "scheduler/inspect/core_view.h"

namespace fairshare {

// One line for each disagreement, up to a hundred. Empty if all is well.
std::vector<std::string> Audit(const CoreView& view);

}  // namespace fairshare
