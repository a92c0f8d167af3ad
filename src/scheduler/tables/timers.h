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

enum class TimerKind : uint8_t {
  kNodeSilence,
  kLease,
  kPreference,
  kDrain,
  kGrace,
  kBackOff,
  kAvoidance,
  kBegin,
  kBooking
};

struct Timer {
  absl::Time at;
  TimerKind kind = TimerKind::kNodeSilence;
  uint64_t id = 0;  // Of the node, app or hold.
  uint32_t request = 0;

  auto order() const { return std::tie(at, kind, id, request); }
  bool operator>(const Timer& other) const { return order() > other.order(); }
};

class Timers {
 public:
  void Set(const Timer& timer) {
    const bool of_silence = timer.kind <= TimerKind::kLease;
    if (timer.at != absl::InfiniteFuture()) (of_silence ? of_silence_ : of_work_).push(timer);
  }

  absl::Time next() const { return std::min(NextOf(of_silence_), next_of_work()); }
  // Of those that start or stop work while every node and client is well.
  absl::Time next_of_work() const { return NextOf(of_work_); }

  // It passes over timers of silence once it has counted `silences` down to nothing.
  std::optional<Timer> PopDue(absl::Time now, int& silences) {
    Heap& heap = NextOf(of_silence_) <= next_of_work() && --silences >= 0 ? of_silence_ : of_work_;
    if (NextOf(heap) > now) return std::nullopt;
    const Timer timer = heap.top();
    heap.pop();
    return timer;
  }

  // Silence before this was the core's own, and counts against no node or lease.
  absl::Time listening_since = absl::InfinitePast();

 private:
  using Heap = std::priority_queue<Timer, std::vector<Timer>, std::greater<>>;
  static absl::Time NextOf(const Heap& heap) {
    return heap.empty() ? absl::InfiniteFuture() : heap.top().at;
  }

  Heap of_silence_;
  Heap of_work_;
};

}  // namespace fairshare
