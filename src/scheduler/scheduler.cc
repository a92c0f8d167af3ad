#include "scheduler/scheduler.h"

#include <algorithm>

#include "scheduler/lifecycle/allocations.h"
#include "scheduler/lifecycle/forgetting.h"
#include "scheduler/lifecycle/membership.h"

namespace fairshare {
namespace {

// A grant takes a visit for each level of the tree, so this is some thousands of grants.
constexpr int64_t kVisitsPerStep = 16'000;

}  // namespace

KindTable KindsOf(const Config& config) {
  KindTable kinds;
  for (const auto& [name, unit] : config.kinds) std::ignore = kinds.Declare(name, unit).value();
  return kinds;
}

void Scheduler::AdvanceTo(absl::Time now) {
  state_.now = std::max(state_.now, now);
  while (const std::optional<Timer> timer = state_.timers.PopDue(state_.now)) {
    switch (timer->kind) {
      case TimerKind::kNodeSilence:
        OnSilenceTimer(state_, NodeId{timer->id});
        break;
      case TimerKind::kLease:
        OnLeaseTimer(state_, AppId{timer->id});
        break;
    }
  }
}

bool Scheduler::Schedule() {
  StopOverdue(state_);
  ReviewCluster(state_);
  const auto grant = [&](Request& request, Node& node) { Grant(state_, request, node); };
  state_.settled = !state_.placer.HasWork() ||
                   (state_.shares.SpendCredit() && state_.placer.Place(kVisitsPerStep, grant));
  return state_.settled;
}

void Scheduler::ScheduleFully() {
  while (!Schedule()) {
  }
}

void Scheduler::WorkOnShares() {
  ReviewCluster(state_);
  state_.shares.Work(ShareKeeper::kSlice);
}

void Scheduler::RenewShares() {
  state_.ledger.set_shares_stale(true);
  do {
    WorkOnShares();
  } while (!state_.shares.fresh());
}

void Scheduler::ClearChanges() {
  state_.changes.Clear();
  state_.ledger.ClearChangedPasts();
  ForgetOldest(state_);
}

}  // namespace fairshare
