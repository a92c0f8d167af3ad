#include "scheduler/scheduler.h"

#include <algorithm>

#include "scheduler/commands/reload.h"
#include "scheduler/commands/restore.h"

namespace fairshare {
namespace {

// A grant takes a visit for each level of the tree, so this is some thousands of grants.
constexpr int64_t kVisitsPerStep = 16'000;
// Nodes that joined together are due together. A late look at one only gives it more time.
constexpr int kSilencesPerStep = 2000;

}  // namespace

absl::Status Scheduler::Restore(Facts facts) {
  planner_.NoteNewDemand();
  return fairshare::Restore(std::move(facts), tables_, ledger_, relocator_, executor_, membership_,
                            gates_, bookings_, apps_);
}

absl::Status Scheduler::Reload(const Config& config) {
  RETURN_IF_ERROR(ReloadConfig(config, tables_, ledger_, shares_, holds_, relocator_));
  planner_.NoteNewDemand();
  return absl::OkStatus();
}

void Scheduler::ApplyClusterChanges() {
  if (membership_.ApplyChanges()) planner_.NoteNewDemand();
}

void Scheduler::AdvanceTo(absl::Time now) {
  tables_.now = std::max(tables_.now, now);
  ledger_.NoteTime();
  executor_.EraseOldEnvironments();
  int silences = kSilencesPerStep;
  while (const std::optional<Timer> timer = tables_.timers.PopDue(tables_.now, silences)) {
    switch (timer->kind) {
      case TimerKind::kNodeSilence:
        membership_.OnSilenceTimer(NodeId{timer->id});
        break;
      case TimerKind::kLease:
        apps_.OnLeaseTimer(AppId{timer->id});
        break;
      case TimerKind::kPreference:
        apps_.OnPreferenceTimer(AppId{timer->id}, timer->request);
        break;
      case TimerKind::kDrain:
        membership_.OnDrainTimer(NodeId{timer->id});
        break;
      case TimerKind::kGrace:
        planner_.OnGraceTimer(timer->id);
        break;
      case TimerKind::kBackOff:
        executor_.EndBackOff(AppId{timer->id}, timer->request);
        break;
      case TimerKind::kAvoidance:
        steering_.OnTimer(NodeId{timer->id});
        break;
      case TimerKind::kBegin:
        if (App* const app = tables_.apps.Find(AppId{timer->id})) gates_.Review(*app);
        planner_.NoteNewDemand();
        break;
      case TimerKind::kBooking:
        bookings_.OnTimer();
        break;
    }
  }
}

absl::Time Scheduler::next_timer() const {
  return std::min({tables_.timers.next(), planner_.next_pass(), shares_.next_refresh(),
                   executor_.NextDeadline()});
}

bool Scheduler::Schedule() {
  executor_.StopOverdue();
  if (gates_.Settle()) planner_.NoteNewDemand();
  ApplyClusterChanges();
  const bool has_shares = shares_.CatchUp();
  planner_.CarryOutWhatIsDue();
  const auto grant = [&](Request& request, absl::Span<const Site> sites) {
    executor_.Grant(request, sites);
  };
  const auto objects = [&](const Pick& pick) { return planner_.PlanBeforeGrant(pick); };
  const bool placed =
      has_shares && (!placer_.HasWork() || placer_.Place(kVisitsPerStep, grant, objects));
  placer_.index().CatchUpIfFarBehind();
  settled_ = placed && !planner_.PlanWhenSettled() && !holds_.MayStart() &&
             std::min(planner_.next_pass(), shares_.next_refresh()) > tables_.now;
  // Before the step is stored, so that a restart finds nothing half decided.
  if (gates_.Settle()) {
    planner_.NoteNewDemand();
    settled_ = false;
  }
  return settled_;
}

void Scheduler::ScheduleFully() {
  while (!Schedule()) {
  }
}

void Scheduler::WorkOnShares() {
  ApplyClusterChanges();
  shares_.Work(ShareKeeper::kSlice);
}

void Scheduler::RenewShares() {
  ledger_.SettleLags();
  ledger_.set_shares_stale(true);
  do {
    WorkOnShares();
  } while (!shares_.fresh());
}

void Scheduler::ClearChanges() {
  tables_.changes.Clear();
  ledger_.ClearChanges();
  ForgetOldest(options_.retention, tables_, ledger_, shares_, placer_.index());
}

}  // namespace fairshare
