// Goes down the line, off the path of a grant, and has what is decided for each request carried
// out. One kind of pass is for holds and one for preemption, as the second can wait longer.
#pragma once

#include <set>

#include "scheduler/execution/held_starts.h"
#include "scheduler/planning/actions.h"
#include "scheduler/planning/line.h"
#include "scheduler/planning/pace.h"
#include "scheduler/planning/pending_preemptions.h"

namespace fairshare {

class Planner {
 public:
  Planner(Tables& tables, const Ledger& ledger, ShareKeeper& shares, Placer& placer, Holds& holds,
          Executor& executor)
      : view_{tables, ledger, shares, placer.index(), holds, executor.deadlines(), demand_changed_},
        shares_(shares),
        placer_(placer),
        holds_(holds),
        actions_(tables, placer, holds, executor),
        held_starts_(tables, ledger, placer, holds, executor) {}

  // After a submission, an update, a reload or a change of nodes.
  void NoteNewDemand();
  void OnGraceTimer(uint64_t hold) { due_.insert(hold); }

  // Starts the work whose held room is ready, and stops the victims whose grace is over.
  void CarryOutWhatIsDue();
  // The search has passed over some work, which may be owed the room that `pick` is about to take.
  // This and the next return true if they changed anything.
  bool PlanBeforeGrant(const Pick& pick);
  // Nothing more fits.
  bool PlanWhenSettled();

  absl::Time next_pass() const { return std::min(NextOfHolds(), NextOfPreemption()); }
  // When a preemption, a drain or the end of a preference may next change what runs.
  absl::Time next_upheaval() const {
    return std::min(view_.tables.timers.next_of_work(), NextOfPreemption());
  }
  bool has_seen_all() const { return of_preemption_.has_seen(Changes()); }
  const PlanningView& view() const { return view_; }
  uint64_t demand_version() const { return demand_version_; }
  // So far, in the units of Pace.
  int64_t work() const { return work_; }

 private:
  uint64_t Changes() const { return holds_.changes() + shares_.version(); }
  absl::Time NextOfHolds() const;
  absl::Time NextOfPreemption() const;
  void PayForChanges();

  void PlanHolds(const Pick* pick);
  void ReconsiderHolds(Node* hint, int64_t most_work);
  bool TryToHold(const Place& place, const Pick* pick);

  void PlanPreemptions(const Pick* pick);
  PendingPreemptions ReconsiderPreemptions();
  void NoteShortages(const std::vector<Place>& line);
  void NoteFailedSearch(ShapeGroup& group, absl::Time look_again);
  bool IsWorthRepeating(const FailedSearch& search);
  bool TryToPreempt(ShapeGroup& group, PendingPreemptions& pending);

  absl::Time demand_changed_;
  PlanningView view_;
  ShareKeeper& shares_;
  Placer& placer_;
  Holds& holds_;
  Actions actions_;
  HeldStarts held_starts_;

  Pace of_holds_{absl::Seconds(10)};
  Pace of_preemption_{absl::Seconds(30)};
  int64_t work_ = 0;
  uint64_t paid_changes_ = 0;
  uint64_t demand_version_ = 0;
  uint64_t last_moved_ = 0;  // The id of the hold whose nodes were last compared with others.
  absl::Time moved_at_;
  bool has_planned_step_ = false;  // Before a grant.
  std::set<uint64_t> due_;         // The holds for which the grace of some victim is over.
};

}  // namespace fairshare
