// When room comes free for a request: on one node, or under a max or limit.
//
// Work with a time limit or a notice is taken to end then. For other work nothing is known, so the
// wait for it is guessed from how much of the node is lacking.
#pragma once

#include <vector>

#include "scheduler/accounting/limits.h"
#include "scheduler/planning/view.h"

namespace fairshare {

struct Opening {
  Site site;            // Room for so many more allocations.
  absl::Duration wait;  // The best guess.
  absl::Duration gap;   // Until the work in the way that has time limits has ended.
  bool certain = true;  // No other work is in the way.
};

// Appends the node's openings for up to `most` allocations, soonest first. Plain holds are left
// aside. Each function adds what it does to `work`.
void AddOpenings(const PlanningView& view, const Request& request, Node& node, int64_t most,
                 std::vector<Opening>& openings, int64_t& work);

// These two are for a bar with a kind. Work is taken to be endless once it has outlasted a hold.
bool IsFullOfEndlessWork(const PlanningView& view, const Request& request, const Bar& bar,
                         int64_t& work);
// The opening has no site.
Opening OpeningUnder(const PlanningView& view, const Request& request, const Bar& bar,
                     int64_t& work);

}  // namespace fairshare
