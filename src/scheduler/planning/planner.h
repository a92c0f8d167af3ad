// Decides holds, backfill and preemption, in passes that are off the path of a grant.
#pragma once

#include "scheduler/planning/context.h"

namespace fairshare {

class Planner {
 public:
  Planner(Tables& tables, const Ledger& ledger, ShareKeeper& shares, Placer& placer, Holds& holds,
          Executor& executor)
      : context_{{tables, ledger, shares, holds, executor.deadlines()},
                 tables,
                 shares,
                 placer,
                 holds,
                 executor,
                 pacing_} {}

  // After an update, a reload or a change of nodes.
  void NoteNewDemand();
  void NoteNewApp();
  void OnGraceTimer(uint64_t hold) { pacing_.due.insert(hold); }

  // Starts the work whose held room is ready, and stops the victims whose grace is over.
  void CarryOutWhatIsDue();
  // The search has passed over some work, which may be owed the room that `pick` is about to take.
  // This and the next return true if they changed anything.
  bool PlanBeforeGrant(const Pick& pick);
  // Nothing more fits.
  bool PlanWhenSettled();

  absl::Time next_pass() const { return NextPass(pacing_.wake); }
  // When a preemption, a drain or the end of a preference may next change what runs.
  absl::Time next_upheaval() const {
    return std::min(context_.tables.timers.next_of_work(), NextPass(pacing_.next_eviction));
  }
  const Pacing& pacing() const { return pacing_; }

 private:
  absl::Time NextPass(absl::Time wake) const;

  Pacing pacing_;
  PlanningContext context_;
};

}  // namespace fairshare
