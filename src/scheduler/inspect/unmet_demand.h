// What would run if only there were more nodes.
#pragma once

#include <vector>

#include "scheduler/inspect/core_view.h"

namespace fairshare {

struct UnmetDemand {
  const Shape* shape = nullptr;
  int64_t allocations = 0;
};

// By the id of the shape. Together they stay within every max and limit, except those that grow
// with the cluster.
std::vector<UnmetDemand> FindUnmetDemand(const CoreView& view);

}  // namespace fairshare
