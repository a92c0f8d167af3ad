// Holds each batch's messages back until its records, and all before them, are on disk.
// The loop pushes and goes on; another thread commits, as many batches at a time as are waiting.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>

#include "absl/time/time.h"
#include "server/task.h"
#include "store/journal.h"

namespace fairshare {

class CommitQueue {
 public:
  // `on_commit` runs after each commit, with the time that it took, before its messages leave.
  explicit CommitQueue(Journal& journal, std::function<void(absl::Duration)> on_commit = {})
      : journal_(journal), on_commit_(std::move(on_commit)) {}

  // Blocks while the loop is too far ahead of the disk.
  void Push(absl::string_view records, Outbox outbox);

  // Commits what is waiting, and sends it. After a failure every message fails, now and later.
  absl::Status CommitWaiting();
  // Waits until there is something to commit, or returns false once there never will be.
  bool AwaitWork();
  void Close();

 private:
  bool IsIdle() const { return !committing_ && records_.empty() && outbox_.empty(); }

  Journal& journal_;
  std::function<void(absl::Duration)> on_commit_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string records_;
  Outbox outbox_;
  bool committing_ = false;
  bool closed_ = false;
  absl::Status failure_;
};

// What callers are told while the store cannot be written.
absl::Status StoreIsDown(const absl::Status& cause);

}  // namespace fairshare
