// The core: a deterministic state machine. Commands and the time go in; facts to store and orders
// to send come out. It has no clock, thread, lock, log or file, and one thread must own it.
//
// A driver repeats: AdvanceTo, any commands, Schedule, read changes(), ClearChanges.
#pragma once

#include <string>
#include <vector>

#include "scheduler/lifecycle/app_commands.h"
#include "scheduler/lifecycle/drain.h"
#include "scheduler/lifecycle/index_commands.h"
#include "scheduler/lifecycle/node_commands.h"
#include "scheduler/lifecycle/reload.h"
#include "scheduler/lifecycle/relocation.h"
#include "scheduler/lifecycle/restore.h"
#include "scheduler/state.h"

namespace fairshare {

class Scheduler {
 public:
  // The config must have been checked, as the queue file reader does.
  explicit Scheduler(const Config& config, const SchedulerOptions& options = {})
      : state_(config, options) {}

  // Only on a new core, after AdvanceTo.
  absl::Status Restore(Facts facts) { return fairshare::Restore(state_, std::move(facts)); }

  // Fires the timers that are due; of a great many, next_timer says that more are. Time never goes
  // back: an earlier one is ignored.
  void AdvanceTo(absl::Time now);
  // As AdvanceTo, after a time in which the driver could not listen. Every node and lease gets its
  // full time again.
  void ResumeAt(absl::Time now) {
    state_.listening_since = now;
    AdvanceTo(now);
  }
  // When Schedule should next be called, if no command comes first.
  absl::Time next_timer() const;

  absl::StatusOr<const App*> Submit(AppSpec spec) { return SubmitApp(state_, std::move(spec)); }
  absl::StatusOr<const App*> Update(AppUpdate update) {
    return UpdateApp(state_, std::move(update));
  }
  absl::StatusOr<const App*> Attach(AppId app, const std::string& retry_key) {
    return AttachApp(state_, app, retry_key);
  }
  absl::StatusOr<const App*> Close(AppId app, uint64_t epoch) {
    return CloseApp(state_, app, epoch);
  }
  absl::StatusOr<const App*> Cancel(AppId app) { return CancelApp(state_, app); }

  absl::StatusOr<const App*> Cancel(AppId app, const std::string& request,
                                    std::vector<int64_t> indexes) {
    return CancelIndexes(state_, app, request, std::move(indexes));
  }
  absl::StatusOr<const App*> Move(AppId app, const std::string& queue,
                                  bool ignores_access_lists = false) {
    return MoveApp(state_, app, queue, ignores_access_lists);
  }
  absl::Status Reload(const Config& config) { return ReloadConfig(state_, config); }

  absl::Status Register(std::vector<Registration> nodes) {
    return RegisterNodes(state_, std::move(nodes));
  }
  absl::Status Unregister(absl::string_view node) { return UnregisterNode(state_, node); }
  absl::StatusOr<const Node*> Drain(absl::string_view node, fairshare::Drain drain) {
    return DrainNode(state_, node, std::move(drain));
  }
  absl::StatusOr<const Node*> Undrain(absl::string_view node) { return UndrainNode(state_, node); }
  absl::Status Remove(absl::string_view node, bool force) {
    return RemoveNode(state_, node, force);
  }
  absl::Status Beat(Node& node, const Heartbeat& heartbeat) {
    return ApplyHeartbeat(state_, node, heartbeat);
  }

  // Stops what is past its time limit or its grace, which an exit in the same instant forestalls.
  // Then grants what fits, and holds room or preempts for what does not, for a few milliseconds at
  // most. Returns false if it should be called again.
  bool Schedule();
  void ScheduleFully();

  // Schedule spends on fair shares only what grants need and the rationing allows. These are for a
  // driver with time to spare, or one that is about to show them.
  void WorkOnShares();
  void RenewShares();

  const Changes& changes() const { return state_.changes; }
  // Also forgets what ended long ago, so pointers to ended things do not outlive this call.
  void ClearChanges();

  const State& state() const { return state_; }

 private:
  State state_;
};

}  // namespace fairshare
