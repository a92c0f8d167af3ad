// The sums that apps and queues cache. Only the Ledger can write them.
#pragma once

#include <cstdint>

#include "resources/quantities.h"

namespace fairshare {

class Totals {
 public:
  const Quantities& usage() const { return usage_; }
  const Quantities& wanted() const { return wanted_; }
  Quantities demand() const { return usage_ + wanted_; }
  // Allocations.
  int64_t running() const { return running_; }
  int64_t pending() const { return pending_; }

 private:
  friend class Ledger;

  void Add(const Quantities& each, KindSet kinds, int64_t running, int64_t pending) {
    running_ += running;
    pending_ += pending;
    for (const Kind kind : kinds) {
      usage_[kind] += each[kind] * running;
      wanted_[kind] += each[kind] * pending;
    }
  }

  void AddByNode(Kind kind, int64_t units) { usage_[kind] += units; }

  int64_t running_ = 0;
  int64_t pending_ = 0;
  Quantities usage_;
  Quantities wanted_;  // By the pending allocations.
};

}  // namespace fairshare
