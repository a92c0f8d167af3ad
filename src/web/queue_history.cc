#include "web/queue_history.h"

#include <algorithm>

namespace fairshare {
namespace {

constexpr size_t kPointsPerQueue = 720;
constexpr absl::Duration kCoarsestStep = absl::Seconds(32);

}  // namespace

void QueueHistory::Series::Add(absl::Time time, const QueueFigures& figures) {
  if (!points.empty() && time - points.back().time < step - kFinestStep / 2) return;
  points.push_back({time, figures});
  if (points.size() <= kPointsPerQueue) return;
  if (step >= kCoarsestStep) {
    points.pop_front();
    return;
  }
  step *= 2;
  for (size_t i = 1; 2 * i < points.size(); ++i) points[i] = std::move(points[2 * i]);
  points.resize((points.size() + 1) / 2);
}

void QueueHistory::Record(const QueueCensus& census) {
  const std::lock_guard lock(mutex_);
  // A core that was loaded anew may have given the kinds other lanes.
  if (std::ranges::mismatch(kinds_, census.kinds).in1 != kinds_.end()) by_path_.clear();
  kinds_ = census.kinds;
  // A created queue comes and goes with its apps, so its past stays while there is room.
  if (by_path_.size() >= limits::kPlottedQueues)
    std::erase_if(by_path_, [&](const auto& entry) { return census.Find(entry.first) == nullptr; });
  if (by_path_.size() < limits::kPlottedQueues) {
    for (const CountedQueue* const queue : census.TopDown()) {
      by_path_[queue->path].depth = queue->depth;
      if (by_path_.size() == limits::kPlottedQueues) break;
    }
  }
  for (auto& [path, series] : by_path_) {
    const CountedQueue* const queue = census.Find(path);
    series.Add(census.time, queue == nullptr ? QueueFigures() : queue->figures);
  }
}

std::deque<QueueHistory::Point> QueueHistory::Of(const CountedQueue& queue) {
  const std::lock_guard lock(mutex_);
  if (by_path_.size() >= limits::kPlottedQueues && !by_path_.contains(queue.path)) {
    by_path_.erase(std::ranges::min_element(by_path_, {}, [](const auto& entry) {
      return std::pair(entry.second.last_viewed, -entry.second.depth);
    }));
  }
  Series& series = by_path_[queue.path];
  series.depth = queue.depth;
  series.last_viewed = ++views_;
  return series.points;
}

}  // namespace fairshare
