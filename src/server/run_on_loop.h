#pragma once

#include "absl/functional/function_ref.h"
#include "absl/synchronization/notification.h"
#include "server/inbox.h"

namespace fairshare {

// For a thread that may block. Returns once `step` has run and all before it is stored. If it
// succeeds, what `records` then has is stored in the same commit as what it changed.
inline absl::Status RunOnLoop(Inbox& inbox, absl::FunctionRef<absl::Status(Scheduler&)> step,
                              const std::string& records = "") {
  struct Awaited final : Task {
    Awaited(absl::FunctionRef<absl::Status(Scheduler&)> step, const std::string& records)
        : step(step), records(records) {}

    void Apply(Scheduler& scheduler) override { status = step(scheduler); }
    void Record(std::string& batch) override {
      if (status.ok()) batch += records;
    }
    void Send() override { done.Notify(); }
    void Fail(const absl::Status& failure) override {
      status = failure;
      done.Notify();
    }

    absl::FunctionRef<absl::Status(Scheduler&)> step;
    const std::string& records;
    absl::Status status;
    absl::Notification done;
  };
  const auto task = std::make_shared<Awaited>(step, records);
  inbox.Post(Lane::kStreams, task);
  task->done.WaitForNotification();
  return task->status;
}

}  // namespace fairshare
