#include "scheduler/scheduler.h"

#include <algorithm>

#include "scheduler/contention/claim_starts.h"
#include "scheduler/contention/claims.h"
#include "scheduler/contention/preemption.h"
#include "scheduler/contention/review.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/lifecycle/forgetting.h"
#include "scheduler/lifecycle/membership.h"

namespace fairshare {
namespace {

// A grant takes a visit for each level of the tree, so this is some thousands of grants.
constexpr int64_t kVisitsPerStep = 16'000;
// Nodes that joined together are due together. A late look at one only gives it more time.
constexpr int kSilencesPerStep = 2000;

}  // namespace

KindTable KindsOf(const Config& config) {
  KindTable kinds;
  for (const auto& [name, unit] : config.kinds) std::ignore = kinds.Declare(name, unit).value();
  return kinds;
}

void Scheduler::AdvanceTo(absl::Time now) {
  state_.now = std::max(state_.now, now);
  int silences = 0;
  const auto pop = [&] {
    const bool of_silence =
        state_.timers.next() <= state_.work_timers.next() && ++silences <= kSilencesPerStep;
    return (of_silence ? state_.timers : state_.work_timers).PopDue(state_.now);
  };
  while (const std::optional<Timer> timer = pop()) {
    switch (timer->kind) {
      case TimerKind::kNodeSilence:
        OnSilenceTimer(state_, NodeId{timer->id});
        break;
      case TimerKind::kLease:
        OnLeaseTimer(state_, AppId{timer->id});
        break;
      case TimerKind::kPreference:
        OnPreferenceTimer(state_, AppId{timer->id}, timer->request);
        break;
      case TimerKind::kDrain:
        OnDrainTimer(state_, NodeId{timer->id});
        break;
      case TimerKind::kGrace:
        state_.claims.due.insert(timer->id);
        break;
    }
  }
}

absl::Time Scheduler::next_timer() const {
  const absl::Time deadline =
      state_.deadlines.empty() ? absl::InfiniteFuture() : state_.deadlines.begin()->first;
  return std::min({state_.timers.next(), state_.work_timers.next(), deadline, NextReview(state_)});
}

bool Scheduler::Schedule() {
  StopOverdue(state_);
  ReviewCluster(state_);
  state_.reviews.dirty |= state_.ledger.shares_stale();
  if (ClaimsMayStart(state_)) StartClaims(state_);
  if (!state_.claims.due.empty()) StopVictims(state_);
  const auto grant = [&](Request& request, absl::Span<const Site> sites) {
    Grant(state_, request, sites);
  };
  const auto objects = [&](const Pick& pick) { return ReviewBeforeGrant(state_, pick); };
  const bool placed =
      !state_.placer.HasWork() ||
      (state_.shares.SpendCredit() && state_.placer.Place(kVisitsPerStep, grant, objects));
  state_.node_index.CatchUpIfFarBehind();
  state_.settled = placed && !ReviewWhenSettled(state_) && !ClaimsMayStart(state_);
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
