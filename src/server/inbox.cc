#include "server/inbox.h"

#include <algorithm>

#include "base/limits.h"
#include "base/status.h"

namespace fairshare {
namespace {

// By lane. A batch holds a few milliseconds of work.
constexpr std::array<size_t, 3> kBatchWeight = {4096, 256, 4096};

}  // namespace

void Inbox::Post(Lane lane, std::shared_ptr<Task> task, size_t weight) {
  std::unique_lock lock(mutex_);
  Queue& queue = lanes_[static_cast<size_t>(lane)];

  if (!closed_.ok() || (lane != Lane::kStreams && queue.weight >= limits::kQueuedCalls)) {
    const absl::Status closed = closed_;
    lock.unlock();
    task->Fail(!closed.ok() ? closed
                            : TooBusy("the daemon has its limit of ", limits::kQueuedCalls,
                                      " calls waiting"));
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
                     [&] { return !closed_.ok() || HasTasks(); });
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
  return closed_.ok();
}

absl::Status Inbox::status() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

void Inbox::Reopen() {
  const std::lock_guard lock(mutex_);
  closed_ = absl::OkStatus();
}

void Inbox::Close(const absl::Status& why) {
  std::unique_lock lock(mutex_);
  closed_ = why;
  const std::array<Queue, 3> lanes = std::exchange(lanes_, {});
  lock.unlock();
  posted_.notify_one();
  for (const Queue& queue : lanes) {
    for (const auto& [task, weight] : queue.tasks) task->Fail(why);
  }
}

}  // namespace fairshare
