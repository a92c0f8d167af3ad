// The definition of a fair share, followed to the letter and slowly: the twin of the EventFiller.
#pragma once

#include <map>
#include <string>

#include "scheduler/inspect/core_view.h"

namespace fairshare {

// By queue path, in fractions of the cluster.
std::map<std::string, RealQuantities> FillInSlivers(const CoreView& view, double sliver);

}  // namespace fairshare
