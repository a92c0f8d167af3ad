// Why a request waits, from the same rules that the search applies.
#pragma once

#include <string>

#include "scheduler/state.h"

namespace fairshare {

enum class WaitCause : uint8_t {
  kNone,
  kNoMatchingNode,  // None is in the cluster, or none matches the selector.
  kTooLarge,        // No matching node could hold it, even empty.
  kAboveMax,        // One allocation alone is more than a max on its path.
  kAtMax,
  kNoRoom,
};

struct WaitReason {
  WaitCause cause = WaitCause::kNone;
  std::string text;
};

WaitReason WhyWaiting(const State& state, const Request& request);

// The reason of its oldest request that waits.
WaitReason WhyWaiting(const State& state, const App& app);

}  // namespace fairshare
