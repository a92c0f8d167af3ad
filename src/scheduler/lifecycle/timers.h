// Reminders to look at something again. A timer is never cancelled or moved: whoever it wakes
// checks whether it still applies, so a heartbeat or a lease renewal costs one store.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <tuple>
#include <vector>

#include "absl/time/time.h"

namespace fairshare {

enum class TimerKind : uint8_t { kNodeSilence, kLease, kPreference, kDrain, kGrace };

struct Timer {
  absl::Time at;
  TimerKind kind = TimerKind::kNodeSilence;
  uint64_t id = 0;  // Of the node, app or claim.
  uint32_t request = 0;

  bool operator>(const Timer& other) const {
    return std::tie(at, kind, id, request) >
           std::tie(other.at, other.kind, other.id, other.request);
  }
};

class Timers {
 public:
  void Set(const Timer& timer) {
    if (timer.at != absl::InfiniteFuture()) heap_.push(timer);
  }

  absl::Time next() const { return heap_.empty() ? absl::InfiniteFuture() : heap_.top().at; }

  std::optional<Timer> PopDue(absl::Time now) {
    if (next() > now) return std::nullopt;
    const Timer timer = heap_.top();
    heap_.pop();
    return timer;
  }

 private:
  std::priority_queue<Timer, std::vector<Timer>, std::greater<>> heap_;
};

}  // namespace fairshare
