#pragma once

#include <grpcpp/server_context.h>

#include <atomic>
#include <thread>

#include "absl/synchronization/notification.h"

namespace fairshare {

// Cancels a call that reads the store if its client stops reading, since it keeps the store open.
class StallWatch {
 public:
  explicit StallWatch(grpc::ServerContext& context)
      : thread_([this, &context] {
          while (!over_.WaitForNotificationWithTimeout(kLongestStall)) {
            if (!progressed_.exchange(false)) context.TryCancel();
          }
        }) {}
  ~StallWatch() { over_.Notify(); }

  void NoteProgress() { progressed_ = true; }

 private:
  static constexpr absl::Duration kLongestStall = absl::Seconds(15);

  std::atomic<bool> progressed_ = true;
  absl::Notification over_;
  std::jthread thread_;
};

}  // namespace fairshare
