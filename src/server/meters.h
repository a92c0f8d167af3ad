// The daemon's counters and histograms: the metrics that need no core. Thread-safe.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace prometheus {
struct MetricFamily;
}  // namespace prometheus

namespace fairshare {

class Meters {
 public:
  Meters();
  ~Meters();

  void TimeStep(absl::Duration took);
  void TimeCommit(absl::Duration took);
  void TimeWait(absl::Duration waited);
  void CountAllocations(int64_t granted, int64_t preempted);
  // `type` is a v1::EventType.
  void CountEvent(int type);
  // Does nothing if `status` is OK.
  void CountRefusal(const absl::Status& status);
  void NoteReload(bool worked);

  std::vector<prometheus::MetricFamily> Collect() const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace fairshare
