// The definition of a fair share, followed to the letter and slowly: the twin of the EventFiller.
#pragma once

#include <map>
#include <string>

#include "scheduler/state.h"

namespace fairshare {

// By queue path, in fractions of the cluster.
std::map<std::string, RealQuantities> FillInSlivers(const State& state, double sliver);

}  // namespace fairshare
