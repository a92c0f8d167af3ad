// What a request gets of that which it does not mention.
#pragma once

#include "scheduler/placement/node_index.h"
#include "scheduler/tables/tables.h"

namespace fairshare {

// Adds the amounts of the kinds that `into` does not name.
void FillKinds(const KindTable& kinds, const NamedAmounts& from, NamedAmounts& into);

// The request's selector must have been checked.
void FillDefaults(const KindTable& kinds, const NodeIndex& index, const Queue& leaf,
                  RequestSpec& request);

}  // namespace fairshare
