// Why a request waits, from the same functions that the search refuses by.
#pragma once

#include <optional>
#include <string>

#include "scheduler/inspect/core_view.h"

namespace fairshare {

enum class WaitCause : uint8_t {
  kNone,
  kNoMatchingNode,  // None is in the cluster, or none matches the selector.
  kTooLarge,        // No matching node could hold it, even empty.
  kAboveMax,        // One allocation alone is more than a max on its path.
  kAtMax,
  kNoRoom,
  kUserLimit,
  kGroupLimit,
  kMaxApps,
  kMaxPerApp,
  kMaxAllocation,
  kDriverShare,
  kInLine,      // Others would get freed room first.
  kPreferring,  // For now it takes only the nodes that it prefers.
  kHolding,
  kPreempting,
  kPreempted,  // Not why it waits, but why it has lost or will lose an allocation.
  kMaxParallel,
  kBackingOff,
  kAvoiding,
  kDependency,
  kBegin,
  kHeld,
  kNodeAway,
  kBooked,
};

struct WaitReason {
  WaitCause cause = WaitCause::kNone;
  std::string text;
  std::string remedy;
  // For a max or a limit: where it is set, and the numbers. With no kind they count apps.
  const Queue* queue = nullptr;
  int line = 0;
  std::optional<Kind> kind;
  int64_t held = 0;
  int64_t allowed = 0;
  std::optional<absl::Time> expected_start;  // By the time limits of the work in its way.
};

// What binds now. It walks the leaf's path, and looks at a few nodes at most.
WaitReason WhyWaiting(const CoreView& view, const Request& request, size_t most_away = 64);

// The reason of its oldest request that waits.
WaitReason WhyWaiting(const CoreView& view, const App& app);

// "3 x cpu=4,gpu=1 with 2 ports".
std::string NeedsText(const CoreView& view, const Request& request);

}  // namespace fairshare
