// Keeps what has ended within the bounds of the Retention.
#pragma once

#include "scheduler/state.h"

namespace fairshare {

// Frees objects, so nothing may be listed in state.changes.
void ForgetOldest(State& state);

}  // namespace fairshare
