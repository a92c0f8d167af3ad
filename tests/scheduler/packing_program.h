// Fair shares assign each kind to nodes by itself. This linear program assigns all kinds together.
#pragma once

#include "scheduler/inspect/core_view.h"

namespace fairshare {

// The largest part of every share, up to 1, for which the nodes have room all at once.
double PackablePartOfShares(const CoreView& view);

}  // namespace fairshare
