// When a request may preempt. A preemption is planned again from its own victims at every pass and
// before any is stopped, so those that are no longer needed, or no longer fair game, are spared.
#pragma once

#include "scheduler/planning/decision.h"

namespace fairshare {

// When each trigger fires for the request, if it stays short. Infinite if it does not.
struct TriggerTimes {
  absl::Time first() const { return std::min({min, share, user_share, priority}); }

  absl::Time min = absl::InfiniteFuture();
  absl::Time share = absl::InfiniteFuture();
  absl::Time user_share = absl::InfiniteFuture();
  absl::Time priority = absl::InfiniteFuture();
};
// `demand_version` rises with each submission, update, reload or change of nodes.
TriggerTimes TriggerTimesOf(const Request& request, uint64_t demand_version);
Comebacks NextComebacks(const Request& request, uint64_t demand_version);

// False while too few nodes have been heard to say what is really free.
inline bool MayPreempt(const NodeTable& nodes) {
  return nodes.AllAreHeard() && !nodes.MostAreSilent();
}

// Of the pending allocations.
int64_t NotPreemptedFor(const Request& request);

// The refusal is kTooSoon if no trigger has fired, and kNoNodes if no victims would do. Each adds
// what it does to `work`.
Decision DecidePreemption(const PlanningView& view, const Request& request, uint64_t demand_version,
                          const PendingPreemptions& pending, absl::Time now, int64_t& work);
Decision ReconsiderPreemption(const PlanningView& view, const Hold& hold,
                              const PendingPreemptions& pending, int64_t& work);

}  // namespace fairshare
