// Changes the queue file of a running core.
#pragma once

#include "absl/status/status.h"
#include "scheduler/state.h"

namespace fairshare {

// All or nothing, and it stops no work. Its cost grows with the queues, and with the apps only of
// those that go or that get another set of limits.
absl::Status ReloadConfig(State& state, const Config& config);

}  // namespace fairshare
