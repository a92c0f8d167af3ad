// One turn of the thread that owns the core. It reads no clock, so tests can drive it.
#pragma once

#include <vector>

#include "auth/token_table.h"
#include "scheduler/scheduler.h"
#include "server/commit_queue.h"
#include "server/task.h"
#include "store/loader.h"
#include "store/recorder.h"

namespace fairshare {

// Puts what was stored into a new core and into `tokens`. It writes nothing.
absl::Status Recover(Stored stored, absl::Time now, Scheduler& scheduler, TokenTable& tokens);

class Loop {
 public:
  Loop(Scheduler& scheduler, TokenTable& tokens, CommitQueue& commits, std::vector<Pusher*> pushers)
      : scheduler_(scheduler), tokens_(tokens), commits_(commits), pushers_(std::move(pushers)) {
    for (Pusher* const pusher : pushers_) pusher->Begin(scheduler.view());
  }

  // Applies the tasks, schedules, and hands the records and the answers to the commit queue.
  void Step(absl::Time now, const std::vector<std::shared_ptr<Task>>& batch);
  // When to step again even if no task comes.
  absl::Time NextStep() const;

 private:
  Scheduler& scheduler_;
  TokenTable& tokens_;
  CommitQueue& commits_;
  std::vector<Pusher*> pushers_;
  Recorder recorder_;
  std::string records_;
  bool has_stepped_ = false;
  absl::Time next_share_slice_ = absl::InfinitePast();
};

}  // namespace fairshare
