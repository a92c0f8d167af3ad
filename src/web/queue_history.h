// The last hours of up to limits::kPlottedQueues queues, for plots: those nearest the root, and any
// that somebody looks at. Thread-safe.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "web/queue_census.h"

namespace fairshare {

class QueueHistory {
 public:
  static constexpr absl::Duration kFinestStep = absl::Seconds(2);

  struct Point {
    absl::Time time;
    QueueFigures figures;
  };

  // Call about every kFinestStep.
  void Record(const QueueCensus& census);
  // Oldest first. From now on the queue is recorded, if it was not.
  std::deque<Point> Of(const CountedQueue& queue);

 private:
  // It starts fine. Whenever it is full it drops every other point, until it spans six hours.
  struct Series {
    void Add(absl::Time time, const QueueFigures& figures);

    std::deque<Point> points;
    absl::Duration step = kFinestStep;
    uint64_t last_viewed = 0;
    int depth = 0;
  };

  std::mutex mutex_;
  std::map<std::string, Series> by_path_;
  std::vector<std::string> kinds_;
  uint64_t views_ = 0;
};

}  // namespace fairshare
