// When one kind of pass over the line is next due.
#pragma once

#include "scheduler/shares/ration.h"

namespace fairshare {

class Pace {
 public:
  // A unit of work is some 100 ns, so passes of one kind take a hundredth of a busy loop.
  explicit Pace(absl::Duration longest_wait) : ration_({kTimeForEach, kBurst, longest_wait}) {}

  // `changes` is any count that rises whenever there is something new to look at.
  absl::Time next(uint64_t changes, absl::Time now) const {
    return std::max(has_seen(changes) ? wake_ : now, ration_.allowed_from());
  }
  bool has_work_to_spare() const { return ration_.credit() > kBurst / 2; }
  bool may_begin(absl::Time now) const { return ration_.allowed_from() <= now; }
  bool has_seen(uint64_t changes) const { return changes == seen_ && round_began_ == kNotBegun; }
  // It rises with each pass.
  uint64_t pass() const { return pass_; }
  // A round takes several passes if one cannot cover the line. In it, a group is judged once.
  uint64_t round() const { return round_; }

  void Begin(uint64_t changes) {
    ++pass_;
    seen_ = changes;
    if (round_began_ == kNotBegun) {
      round_began_ = changes;
      wake_ = absl::InfiniteFuture();
    }
  }
  void WakeAt(absl::Time time) { wake_ = std::min(wake_, time); }
  // Passes that keep finding nothing to do take more and more rest.
  void End(int64_t work, bool finished, bool acted, absl::Time now) {
    idleness_ = finished && !acted ? std::min(2 * idleness_, kMostIdleness) : 1;
    ration_.Spend(work, now);
    ration_.Rest(std::min(kTimeForEach * work * (idleness_ - 1), kLongestRest));
    if (!finished) return;
    ++round_;
    // What was judged in an earlier pass of the round may have changed since.
    if (std::exchange(round_began_, kNotBegun) != seen_) WakeAt(now);
  }
  void Earn(int64_t work) { ration_.Earn(work); }

  // What one pass may do, beyond listing the line.
  static constexpr int64_t kBudget = 20'000;

 private:
  static constexpr uint64_t kNotBegun = UINT64_MAX;
  static constexpr int64_t kBurst = 100'000;
  static constexpr int64_t kMostIdleness = 64;
  static constexpr absl::Duration kTimeForEach = absl::Microseconds(10);
  static constexpr absl::Duration kLongestRest = absl::Milliseconds(500);

  Ration ration_;
  int64_t idleness_ = 1;
  uint64_t seen_ = 0;
  absl::Time wake_ = absl::InfiniteFuture();
  uint64_t pass_ = 0;
  uint64_t round_ = 1;
  uint64_t round_began_ = kNotBegun;  // The count of changes then.
};

}  // namespace fairshare
