// Plans a preemption: on which nodes a request is to start, and who must go for that.
#pragma once

#include "scheduler/planning/victims.h"

namespace fairshare {

struct Preemption {
  int64_t count = 0;  // 0 if there is no plan.
  std::vector<Site> sites;
  std::vector<std::pair<Allocation*, Trigger>> victims;
  Harm harm;
  Triggers triggers;
  bool yields = true;                               // As in Claimant.
  bool met_plain_hold = false;                      // On a node that might otherwise have done.
  absl::Time next_of_age = absl::InfiniteFuture();  // When more victims will be old enough.
};

// For up to `most` allocations, as many as the claimant is entitled to. It adds what it does to
// `work`.
Preemption FindVictims(const PlanningView& view, const Claimant& claimant, int64_t most,
                       int64_t& work);

}  // namespace fairshare
