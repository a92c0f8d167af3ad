// The long answer to "why does it wait?". Unlike WhyWaiting, it looks at every node and rival.
#pragma once

#include <vector>

#include "scheduler/inspect/wait_reason.h"

namespace fairshare {

// What binds first. If that is the nodes, it says what is wrong with them, and who is ahead.
std::vector<WaitReason> Explain(const State& state, const Request& request);

}  // namespace fairshare
