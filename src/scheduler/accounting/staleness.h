// Decides whether a change of demand is worth computing the fair shares again.
#pragma once

#include <algorithm>
#include <limits>

#include "scheduler/model/queue.h"

namespace fairshare {

// Demand that got less than it wanted keeps its share while it still wants more than that, in
// about the same proportions. So a deep backlog can drain with no share computed at all.
inline bool DemandMovesShare(const Demand& wanted) {
  const PartShare& last = wanted.last_share;
  if (last.in_progress) return false;
  if (last.satisfied) return wanted.sharing() != last.demand;
  double least_growth = std::numeric_limits<double>::infinity();
  double most_growth = 0;
  for (const Kind kind : wanted.kinds) {
    const auto demand = static_cast<double>(wanted.runnable[kind] - wanted.barred[kind]);
    if (demand <= last.share[kind]) return true;
    const double growth = demand / static_cast<double>(last.demand[kind]);
    least_growth = std::min(least_growth, growth);
    most_growth = std::max(most_growth, growth);
  }
  constexpr double kToleratedTurn = 1.001;
  return most_growth > least_growth * kToleratedTurn;
}

}  // namespace fairshare
