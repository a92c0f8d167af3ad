#include "server/inbox.h"

#include <algorithm>

#include "base/limits.h"
#include "base/status.h"

namespace fairshare {
namespace {

// By lane. A batch holds a few milliseconds of work.
constexpr std::array<size_t, 3> kBatchWeight = {4096, 256, 4096};

absl::Status Stopping() { return absl::UnavailableError("the daemon is stopping"); }

}  // namespace

void Inbox::Post(Lane lane, std::shared_ptr<Task> task, size_t weight) {
  std::unique_lock lock(mutex_);
  Queue& queue = lanes_[static_cast<size_t>(lane)];
  const bool closed = closed_;
  if (closed || (lane != Lane::kStreams && queue.weight >= limits::kQueuedCalls)) {
    lock.unlock();
    task->Fail(closed ? Stopping()
                      : Exhausted("the daemon has its limit of ", limits::kQueuedCalls,
                                  " calls waiting; try again shortly"));
    return;
  }
  queue.tasks.emplace_back(std::move(task), weight);
  queue.weight += weight;
  lock.unlock();
  posted_.notify_one();
}

bool Inbox::HasTasks() const {
  return std::ranges::any_of(lanes_, [](const Queue& queue) { return !queue.tasks.empty(); });
}

bool Inbox::Take(absl::Duration patience, std::vector<std::shared_ptr<Task>>& batch) {
  std::unique_lock lock(mutex_);
  if (patience > absl::ZeroDuration()) {
    posted_.wait_for(lock, absl::ToChronoMicroseconds(patience),
                     [&] { return closed_ || HasTasks(); });
  }
  for (size_t lane = 0; lane < lanes_.size(); ++lane) {
    Queue& queue = lanes_[lane];
    for (size_t taken = 0; taken < kBatchWeight[lane] && !queue.tasks.empty();
         queue.tasks.pop_front()) {
      auto& [task, weight] = queue.tasks.front();
      batch.push_back(std::move(task));
      taken += weight;
      queue.weight -= weight;
    }
  }
  return !closed_;
}

void Inbox::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const std::array<Queue, 3> lanes = std::exchange(lanes_, {});
  lock.unlock();
  posted_.notify_one();
  for (const Queue& queue : lanes) {
    for (const auto& [task, weight] : queue.tasks) task->Fail(Stopping());
  }
}

}  // namespace fairshare
