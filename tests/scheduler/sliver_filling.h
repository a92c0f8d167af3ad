// The definition of a fair share, followed to the letter and slowly: the twin of the EventFiller.
#pragma once

#include <map>

#include "scheduler/inspect/core_view.h"

namespace fairshare {

// In fractions of the cluster.
using SliverShares = std::map<const Contender*, RealQuantities>;

// Where work has selectors, it tries every set of nodes, so there must be few.
SliverShares FillInSlivers(const CoreView& view, double sliver);

// A bit for each node that the demand can use, in the order of their ids.
uint32_t NodesFor(const CoreView& view, const Demand& demand);

}  // namespace fairshare
