// How pages and scrapes read the core without holding up scheduling: in slices of a millisecond,
// of which the inbox has one at a time, however many are reading.
#pragma once

#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/stopwatch.h"
#include "server/inbox.h"

namespace fairshare {

// One turn on the loop. Pointers into the core do not outlive it.
class Slice {
 public:
  explicit Slice(Scheduler& scheduler) : scheduler_(scheduler) {}

  const CoreView& view() const { return scheduler_.view(); }
  Scheduler& scheduler() const { return scheduler_; }
  // Ask before each item. It is false the first few times, so every slice gets somewhere.
  bool IsOver() {
    constexpr int kItemsPerLook = 8;
    return ++items_ % kItemsPerLook == 0 && watch_.elapsed() > absl::Milliseconds(1);
  }
  // Makes a small tree's shares match its usage. The loop sees to a large one's by itself.
  void FreshenShares();

 private:
  Scheduler& scheduler_;
  Stopwatch watch_;
  int items_ = 0;
};

// Thread-safe.
class CoreReader {
 public:
  explicit CoreReader(Inbox& inbox) : inbox_(inbox) {}

 private:
  friend class Reading;

  Inbox& inbox_;
  std::timed_mutex turn_;
};

// What one thread reads for one answer. Each call blocks until what it has seen is stored.
class Reading {
 public:
  explicit Reading(CoreReader& reader) : reader_(reader) {}

  // Calls `step` on the loop until it fails or returns true.
  absl::Status InSlices(absl::FunctionRef<absl::StatusOr<bool>(Slice&)> step);
  absl::Status Once(absl::FunctionRef<absl::Status(Slice&)> step);

  // The loop's processor time so far.
  absl::Duration cost() const { return cost_; }

 private:
  CoreReader& reader_;
  absl::Duration cost_;
};

}  // namespace fairshare
