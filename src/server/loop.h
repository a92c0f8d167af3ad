// The one thread that owns the core.
#pragma once

#include <chrono>
#include <vector>

#include "absl/time/clock.h"
#include "scheduler/scheduler.h"
#include "server/inbox.h"
#include "server/task.h"

namespace fairshare {

class Loop {
 public:
  Loop(Scheduler& scheduler, Inbox& inbox, std::vector<Pusher*> pushers)
      : scheduler_(scheduler), inbox_(inbox), pushers_(std::move(pushers)) {}

  // Returns when the inbox is closed.
  void Run();

 private:
  absl::Time Now() const;
  absl::Duration Patience() const;
  void Step(std::vector<std::shared_ptr<Task>>& batch);

  Scheduler& scheduler_;
  Inbox& inbox_;
  std::vector<Pusher*> pushers_;
  absl::Time started_ = absl::Now();
  std::chrono::steady_clock::time_point started_steady_ = std::chrono::steady_clock::now();
  absl::Time next_share_slice_ = absl::InfinitePast();
};

}  // namespace fairshare
