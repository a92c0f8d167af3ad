// Decides when a request may preempt, gives its victims notice, and stops them when their grace is
// over. A plan is made again from its own victims at every review and before any is stopped, so
// those that are no longer needed, or no longer fair game, are spared.
#pragma once

#include <vector>

#include "scheduler/state.h"

namespace fairshare {

// When each trigger fires for the request, if its queue stays short. Infinite if it does not.
struct TriggerTimes {
  absl::Time first() const { return std::min({min, share, priority}); }

  absl::Time min = absl::InfiniteFuture();
  absl::Time share = absl::InfiniteFuture();
  absl::Time priority = absl::InfiniteFuture();
};
TriggerTimes TriggerTimesOf(const State& state, const Request& request);

// False while too few nodes have been heard to say what is really free.
inline bool MayPreempt(const State& state) {
  return state.nodes.AllAreHeard() && !state.nodes.MostAreSilent();
}

// Returns the work done on the claims that there were. That on new ones is rationed here.
int64_t ReviewPreemption(State& state, const std::vector<Request*>& line);

// For the claims that are due.
void StopVictims(State& state);

}  // namespace fairshare
