#include "server/commit_queue.h"

#include "absl/strings/str_cat.h"
#include "base/stopwatch.h"

namespace fairshare {
namespace {

constexpr size_t kMostWaitingBytes = size_t{8} << 20;
constexpr size_t kMostWaitingMessages = 32'768;

void Deliver(const Outbox& outbox, const absl::Status& failure) {
  for (const std::shared_ptr<Delivery>& delivery : outbox) {
    if (failure.ok()) {
      delivery->Send();
    } else {
      delivery->Fail(StoreIsDown(failure));
    }
  }
}

}  // namespace

absl::Status StoreIsDown(const absl::Status& cause) {
  return absl::UnavailableError(
      absl::StrCat("the daemon cannot write to its store: ", cause.message()));
}

void CommitQueue::Push(absl::string_view records, Outbox outbox) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] {
    return records_.size() < kMostWaitingBytes && outbox_.size() < kMostWaitingMessages;
  });
  if (!failure_.ok() || (records.empty() && IsIdle())) {
    const absl::Status failure = failure_;
    lock.unlock();
    Deliver(outbox, failure);
    return;
  }
  records_.append(records.data(), records.size());
  outbox_.insert(outbox_.end(), std::make_move_iterator(outbox.begin()),
                 std::make_move_iterator(outbox.end()));
  lock.unlock();
  changed_.notify_all();
}

absl::Status CommitQueue::CommitWaiting() {
  std::unique_lock lock(mutex_);
  const std::string records = std::exchange(records_, {});
  Outbox outbox = std::exchange(outbox_, {});
  committing_ = true;
  lock.unlock();
  changed_.notify_all();

  const Stopwatch watch;
  absl::Status status = records.empty() ? absl::OkStatus() : journal_.Append(records);
  if (status.ok() && !records.empty() && on_commit_) on_commit_(watch.elapsed());
  Deliver(outbox, status);

  lock.lock();
  committing_ = false;
  if (status.ok()) return status;
  failure_ = status;
  records_.clear();
  outbox = std::exchange(outbox_, {});
  lock.unlock();
  changed_.notify_all();
  Deliver(outbox, status);
  return status;
}

bool CommitQueue::AwaitWork() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closed_ || !IsIdle(); });
  return !IsIdle();
}

void CommitQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

}  // namespace fairshare
