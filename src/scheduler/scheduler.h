// The core: a deterministic state machine. Commands and the time go in; facts to store and orders
// to send come out. It has no clock, thread, lock, log or file, and one thread must own it.
//
// A driver repeats: AdvanceTo, any commands, Schedule, read changes(), ClearChanges.
#pragma once

#include <string>
#include <vector>

#include "scheduler/commands/app_commands.h"
#include "scheduler/commands/node_commands.h"
#include "scheduler/execution/forgetting.h"
#include "scheduler/execution/orders.h"
#include "scheduler/inspect/core_view.h"
#include "scheduler/model/facts.h"
#include "scheduler/tables/routing.h"

namespace fairshare {

struct SchedulerOptions {
  Timeouts timeouts;
  Retention retention;
};

class Scheduler {
 public:
  // The config must have been checked, as the queue file reader does.
  explicit Scheduler(const Config& config, const SchedulerOptions& options = {})
      : options_(options), tables_(config) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() = default;

  // Only on a new core, after AdvanceTo.
  absl::Status Restore(Facts facts);

  // Fires the timers that are due; of a great many, next_timer says that more are. Time never goes
  // back: an earlier one is ignored.
  void AdvanceTo(absl::Time now);
  // As AdvanceTo, after a time in which the driver could not listen. Every node and lease gets its
  // full time again.
  void ResumeAt(absl::Time now) {
    tables_.timers.listening_since = now;
    AdvanceTo(now);
  }
  // When Schedule should next be called, if no command comes first.
  absl::Time next_timer() const;

  absl::StatusOr<const App*> Submit(AppSpec spec) { return apps_.Submit(std::move(spec)); }
  absl::StatusOr<const App*> Update(AppUpdate update) { return apps_.Update(std::move(update)); }
  absl::StatusOr<const App*> Attach(AppId app, const std::string& retry_key) {
    return apps_.Attach(app, retry_key);
  }
  absl::StatusOr<const App*> Close(AppId app, uint64_t epoch) { return apps_.Close(app, epoch); }
  absl::StatusOr<const App*> Cancel(AppId app, const std::string& by = "") {
    return apps_.Cancel(app, by);
  }
  absl::StatusOr<const App*> Requeue(AppId app, std::vector<int64_t> indexes) {
    return apps_.Requeue(app, std::move(indexes));
  }
  // The leaf that the app would go to. One that routing creates for it goes again with this step.
  absl::StatusOr<const Queue*> LeafFor(const AppSpec& app) { return Route(tables_.tree, app); }

  absl::StatusOr<const App*> Cancel(AppId app, const std::string& request,
                                    std::vector<int64_t> indexes, const std::string& by = "") {
    return apps_.CancelIndexes(app, request, std::move(indexes), by);
  }
  absl::StatusOr<const App*> Move(AppId app, const std::string& queue,
                                  bool ignores_access_lists = false) {
    return apps_.Move(app, queue, ignores_access_lists);
  }
  void SetGroups(const std::string& user, const std::vector<std::string>& groups) {
    apps_.SetGroups(user, groups);
  }
  int64_t ShutOut(const std::string& user, bool stop_running) {
    return apps_.ShutOut(user, stop_running);
  }
  absl::Status Reload(const Config& config);

  absl::Status Register(std::vector<Registration> nodes) {
    return nodes_.Register(std::move(nodes));
  }
  absl::Status Unregister(absl::string_view node) { return nodes_.Unregister(node); }
  absl::StatusOr<const Node*> Drain(absl::string_view node, fairshare::Drain drain) {
    return nodes_.Drain(node, std::move(drain));
  }
  absl::StatusOr<const Node*> Undrain(absl::string_view node) { return nodes_.Undrain(node); }
  absl::Status Remove(absl::string_view node, bool force) { return nodes_.Remove(node, force); }
  void Disconnect(Node& node) {
    membership_.Disconnect(node);
    settled_ = false;
  }
  absl::Status Beat(Node& node, const Heartbeat& heartbeat) { return nodes_.Beat(node, heartbeat); }
  void NoteUse(const Node& node, AllocationId id, const Use& use) { nodes_.NoteUse(node, id, use); }
  void Protect(const Node& node, AllocationId id) { nodes_.Protect(node, id); }
  absl::StatusOr<const Booking*> Book(Booking booking) { return nodes_.Book(std::move(booking)); }
  absl::Status Unbook(const std::string& name) { return nodes_.Unbook(name); }

  // Stops what is past its time limit or its grace, which an exit in the same instant forestalls.
  // Then grants what fits, and holds room or preempts for what does not, for a few milliseconds at
  // most. Returns false if it should be called again.
  bool Schedule();
  void ScheduleFully();

  // Schedule spends on fair shares only what grants need and the rationing allows. These are for a
  // driver with time to spare, or one that is about to show them.
  void WorkOnShares();
  void RenewShares();

  const Changes& changes() const { return tables_.changes; }
  // Also forgets what ended long ago, so pointers to ended things do not outlive this call.
  void ClearChanges();

  const CoreView& view() const { return view_; }
  const SchedulerOptions& options() const { return options_; }

 private:
  friend struct SchedulerPeer;

  void ApplyClusterChanges();

  // The layers, each of which is handed only earlier ones.
  const SchedulerOptions options_;
  Tables tables_;
  Ledger ledger_{tables_.tree, tables_.kinds, tables_.now};
  ShareKeeper shares_{tables_, ledger_};
  Placer placer_{tables_, ledger_};
  Holds holds_{tables_, ledger_, placer_};
  Relocator relocator_{tables_, ledger_, placer_, holds_};
  Executor executor_{tables_, ledger_, shares_, placer_, holds_, relocator_};
  Membership membership_{tables_, ledger_, shares_, placer_, holds_, executor_, options_.timeouts};
  Steering steering_{tables_, placer_, holds_, relocator_};
  Gates gates_{tables_, executor_};
  Bookings bookings_{tables_, placer_, holds_, executor_};
  Planner planner_{tables_, ledger_, shares_, placer_, holds_, executor_};
  AppCommands apps_{tables_,    ledger_,   shares_,   placer_, holds_,
                    relocator_, executor_, steering_, gates_,  planner_};
  NodeCommands nodes_{tables_, placer_, holds_, executor_, membership_, steering_, bookings_};
  bool settled_ = true;
  const CoreView view_{tables_.now,     tables_.kinds,   tables_.tree,
                       tables_.nodes,   tables_.apps,    tables_.allocations,
                       tables_.changes, ledger_,         shares_,
                       placer_,         holds_,          planner_,
                       settled_,        tables_.bookings};
};

}  // namespace fairshare
