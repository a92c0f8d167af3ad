// The long answer to "why does it wait?". Unlike WhyWaiting, it looks at nodes and rivals one by
// one.
#pragma once

#include <vector>

#include "scheduler/inspect/wait_reason.h"

namespace fairshare {

// For one call, as scheduling waits meanwhile.
inline constexpr int64_t kMostExplainedNodes = 20'000;

// What binds first. If that is the nodes, it says what is wrong with them, and who is ahead.
std::vector<WaitReason> Explain(const CoreView& view, const Request& request,
                                int64_t most_nodes = kMostExplainedNodes);

}  // namespace fairshare
