#pragma once

#include "absl/functional/function_ref.h"
#include "absl/synchronization/notification.h"
#include "server/inbox.h"

namespace fairshare {

// For a thread that may block. Returns once `step` has run and all before it is stored.
inline absl::Status RunOnLoop(Inbox& inbox, absl::FunctionRef<absl::Status(Scheduler&)> step) {
  struct Awaited final : Task {
    explicit Awaited(absl::FunctionRef<absl::Status(Scheduler&)> step) : step(step) {}

    void Apply(Scheduler& scheduler) override { status = step(scheduler); }
    void Send() override { done.Notify(); }
    void Fail(const absl::Status& failure) override {
      status = failure;
      done.Notify();
    }

    absl::FunctionRef<absl::Status(Scheduler&)> step;
    absl::Status status;
    absl::Notification done;
  };
  const auto task = std::make_shared<Awaited>(step);
  inbox.Post(Lane::kStreams, task);
  task->done.WaitForNotification();
  return task->status;
}

}  // namespace fairshare
