// The bounded queue between the handlers and the loop. Thread-safe.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/task.h"

namespace fairshare {

// Each lane has its own bound and its own part of every batch, so that a flood of other calls
// cannot keep heartbeats out.
enum class Lane : uint8_t {
  kNodes,
  kClients,
  // Streams have one task in here at a time, so their number bounds it.
  kStreams,
};

class Inbox {
 public:
  // Fails the task at once if its lane is full or the inbox is closed. `weight` is its size, where
  // a plain call is 1.
  void Post(Lane lane, std::shared_ptr<Task> task, size_t weight = 1);

  // Waits up to `patience` for a task. Returns false once the inbox is closed.
  bool Take(absl::Duration patience, std::vector<std::shared_ptr<Task>>& batch);

  // Fails what is queued, and all that is posted until Reopen.
  void Close(const absl::Status& why);
  void Reopen();
  // OK while it is open, and otherwise why it is closed.
  absl::Status status() const;

 private:
  struct Queue {
    std::deque<std::pair<std::shared_ptr<Task>, size_t>> tasks;
    size_t weight = 0;
  };

  bool HasTasks() const;

  mutable std::mutex mutex_;
  std::condition_variable posted_;
  std::array<Queue, 3> lanes_;
  absl::Status closed_;  // OK while it is open.
};

}  // namespace fairshare
