// Decides when a request may preempt, gives its victims notice, and stops them when their grace is
// over. A plan is made again from its own victims at every pass and before any is stopped, so
// those that are no longer needed, or no longer fair game, are spared.
#pragma once

#include "scheduler/planning/context.h"

namespace fairshare {

// When each trigger fires for the request, if its queue stays short. Infinite if it does not.
struct TriggerTimes {
  absl::Time first() const { return std::min({min, share, priority}); }

  absl::Time min = absl::InfiniteFuture();
  absl::Time share = absl::InfiniteFuture();
  absl::Time priority = absl::InfiniteFuture();
};
TriggerTimes TriggerTimesOf(const Pacing& pacing, const Request& request);

// False while too few nodes have been heard to say what is really free.
inline bool MayPreempt(const NodeTable& nodes) {
  return nodes.AllAreHeard() && !nodes.MostAreSilent();
}

// Returns the work done on the holds that there were. That on new ones is rationed here.
int64_t PlanPreemptions(const PlanningContext& context, const std::vector<Request*>& line);

// For the holds that are due.
void StopVictims(const PlanningContext& context);

}  // namespace fairshare
