// Who holds room, and where.
//
// Whoever is short of its share and does not fit holds room against those behind it in line, and
// several may at once. Draining nodes leaves room idle, so one that has lately done so waits until
// it is well owed. The soonest room may never be its debtor's, so one that is well owed also
// collects: it holds the very node that its debtor is about to be given.
#pragma once

#include "scheduler/planning/decision.h"
#include "scheduler/planning/line.h"

namespace fairshare {

// It has had nothing for a day. It then chooses its nodes first, and only a min displaces it.
bool IsOverdue(const Request& request, absl::Time now);
// It owes so much that a creditor may want the node that it is about to be given.
bool MayBeCollectedFrom(const Request& request);
// False if none of its own apps can be given another hold.
bool MayHoldMore(const Contender& contender);

// All but the search for nodes. The action is kHold if nothing speaks against one.
Decision MayHold(const PlanningView& view, const Request& request, bool behind_own);
// `pick` is about to be granted, or null. Each adds what it does to `work`.
Decision DecideHold(const PlanningView& view, const Request& request, bool behind_own,
                    const Pick* pick, int64_t& work);
// For a plain hold. It looks for sooner nodes only if it `may_move`; `hint` is one, or null.
Decision ReconsiderHold(const PlanningView& view, const Hold& hold, bool may_move, Node* hint,
                        int64_t& work);

// When the plain hold goes if none of the work in its way ends first.
absl::Time LapseOf(const Hold& hold);
// When time alone next changes what is decided for it.
absl::Time NextChangeOf(const Hold& hold);

}  // namespace fairshare
