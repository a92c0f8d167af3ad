// Bounds work that is off the path of a grant. It counts and never times, so the same commands
// always give the same result.
#pragma once

#include <algorithm>

#include "absl/time/time.h"

namespace fairshare {

// Work must be paid for twice. Time pays for it, so that it takes a small part of a busy loop. And
// changes do, so that the cost of a grant does not grow with the cluster. But work that only the
// changes have yet to pay for is put off no longer than `longest_wait`.
class Ration {
 public:
  struct Terms {
    absl::Duration time_for_each;
    int64_t burst = 0;
    absl::Duration longest_wait;
  };

  explicit Ration(const Terms& terms) : terms_(terms), credit_(terms.burst) {}

  absl::Time allowed_from() const {
    return credit_ > 0 ? paid_until_ : std::max(paid_until_, last_spent_ + terms_.longest_wait);
  }
  // Work that has begun has only to wait for this.
  absl::Time paid_until() const { return paid_until_; }
  int64_t credit() const { return credit_; }
  void Earn(int64_t units) { credit_ = std::min(credit_ + units, terms_.burst); }
  void Spend(int64_t units, absl::Time now) {
    paid_until_ = std::max(paid_until_, now - terms_.time_for_each * terms_.burst) +
                  terms_.time_for_each * units;
    credit_ = std::max<int64_t>(credit_, 0) - units;
    last_spent_ = now;
  }
  void Rest(absl::Duration time) { paid_until_ += time; }

 private:
  Terms terms_;
  int64_t credit_;
  absl::Time paid_until_ = absl::InfinitePast();
  absl::Time last_spent_ = absl::InfinitePast();
};

}  // namespace fairshare
