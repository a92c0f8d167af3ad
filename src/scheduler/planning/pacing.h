// When holds and preemption are next looked at. They are off the path of a grant, and rationed by
// counted work, so the same commands always give the same result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>

#include "absl/time/time.h"

namespace fairshare {

// A token bucket of work.
class Ration {
 public:
  Ration(absl::Duration per_unit, int64_t burst) : per_unit_(per_unit), burst_(per_unit * burst) {}

  absl::Time allowed_from() const { return paid_until_; }
  void Spend(int64_t units, absl::Time now) {
    paid_until_ = std::max(paid_until_, now - burst_) + per_unit_ * units;
  }
  void Earn(int64_t units) { paid_until_ -= per_unit_ * units; }

 private:
  absl::Duration per_unit_;
  absl::Duration burst_;
  absl::Time paid_until_ = absl::InfinitePast();
};

// While passes find nothing to do, each rests longer than the last before it looks again.
class Rest {
 public:
  absl::Time until() const { return until_; }
  void After(int64_t work, bool fruitless, absl::Time now) {
    constexpr int64_t kLongest = 64;
    length_ = fruitless ? std::min(2 * length_ + 1, kLongest) : 0;
    until_ = now + absl::Microseconds(100) * (work * (length_ / 2));
  }

 private:
  int64_t length_ = 0;
  absl::Time until_ = absl::InfinitePast();
};

struct Pacing {
  absl::Time wake = absl::InfiniteFuture();           // When time alone will change something.
  absl::Time next_eviction = absl::InfiniteFuture();  // The part of that which may preempt.
  uint64_t count = 0;
  uint64_t demand_version = 0;  // It rises with each submission, update, reload or change of nodes.
  uint64_t last_moved = 0;      // The id of the hold whose nodes were last compared with others.
  std::set<uint64_t> due;       // The holds for which the grace of some victim is over.
  uint64_t preemption_round = 1;

  // A unit is a request or a node looked at, some 200 ns, so each gets a thousandth of the time.
  Ration when_settled{absl::Microseconds(200), 100'000};
  Ration before_grants{absl::Microseconds(200), 100'000};
  Rest settled_rest;
  Rest grant_rest;
  // A unit is an allocation looked at, some 30 ns.
  Ration of_victims{absl::Microseconds(3), 200'000};

  // In one instant, each pass before a grant that finds nothing doubles the gap to the next.
  absl::Time gap_at = absl::InfinitePast();
  int64_t gap = 0;
  int64_t to_skip = 0;
};

}  // namespace fairshare
