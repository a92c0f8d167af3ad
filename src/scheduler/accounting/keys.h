// The rules behind the cached order: keys, what a min covers and what a max bars.
// Pure functions of cached totals, shared by the Ledger, the search, the audit and wait reasons.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "scheduler/model/app.h"
#include "scheduler/model/queue.h"
#include "scheduler/order/comparator.h"
#include "scheduler/tables/queue_tree.h"

namespace fairshare {

inline constexpr double kNoShare = std::numeric_limits<double>::infinity();

// The policy's measure of `usage`, over the weight.
inline double WeightedMeasure(const Quantities& usage, Policy policy, double weight,
                              const QueueTree& tree) {
  if (policy == Policy::kFifo) return 0;
  double measure = 0;
  if (policy == Policy::kFair)
    measure = static_cast<double>(usage[kMemory]) * tree.scale()[kMemory];
  // Under `fair`, work that holds no memory at all would otherwise always be first.
  if (measure == 0) {
    const auto weigh = [&](Kind kind) {
      measure = std::max(measure, static_cast<double>(usage[kind]) * tree.scale()[kind]);
    };
    // The built-in kinds cost the same whether or not some node has them.
    for (const Kind kind : {kCpu, kMemory, kDisk, kGpu}) weigh(kind);
    for (const Kind kind : tree.capacity_kinds().From(kGpu + 1)) weigh(kind);
  }
  // Weight 0 comes after every other weight, and still takes turns with its like.
  constexpr double kBehindAllWeights = 1e30;
  return weight > 0 ? measure / weight : (1 + measure) * kBehindAllWeights;
}

inline OrderKey AppKey(const App& app, const QueueTree& tree) {
  const AppSettings& settings = app.facts.settings;
  return {.tier = -settings.priority,
          .measure = WeightedMeasure(app.totals.usage(), app.queue->settings.policy,
                                     settings.weight, tree),
          .age = Number(app.id())};
}

// An app has an entry for each shape that it waits for, and all move when its key does. With very
// many, it keeps its key until its usage has changed by a 64th.
inline bool KeyStillServes(const App& app, const OrderKey& exact) {
  constexpr size_t kManyShapes = 128;
  return app.key == exact || (app.waiting_asks.size() > kManyShapes && app.key.tier == exact.tier &&
                              std::abs(app.key.measure - exact.measure) < exact.measure / 64);
}

// True if work of these kinds uses one that the min names, and all such are still short.
inline bool MinCovers(const Contender& contender, KindSet kinds, const Quantities& usage) {
  const KindSet named = kinds & contender.min_kinds;
  for (const Kind kind : named) {
    if (usage[kind] >= contender.queue->min[kind]) return false;
  }
  return !named.empty() || contender.promoted;
}

inline bool MinCovers(const Contender& contender, KindSet kinds) {
  return MinCovers(contender, kinds, contender.totals.usage());
}

// True if usage / fair share would be under `part`, which a ratio can miss by a rounding.
inline bool IsBelowShare(const Contender& contender, KindSet kinds, const Quantities& usage,
                         double part = 1) {
  for (const Kind kind : kinds) {
    if (static_cast<double>(usage[kind]) >= part * static_cast<double>(contender.fair_share[kind]))
      return false;
  }
  return true;
}

// Whether a leaf's first request may have a turn that a later one earned. It may if it uses some of
// the same kinds, and the fair shares leave to spare every kind of which it has had its share.
inline bool MayTakeTurnOf(const Contender& leaf, KindSet first, KindSet later) {
  for (const Kind kind : first) {
    if (static_cast<double>(leaf.totals.usage()[kind]) * leaf.inverse_share[kind] < 1 &&
        leaf.inverse_share[kind] > 0)
      continue;
    for (const Contender* queue = &leaf; queue != nullptr; queue = queue->parent) {
      if (queue->fully_shared.Has(kind)) return false;
    }
  }
  return !(first & later).empty();
}

inline double WeightedMeasure(const Contender& contender, const QueueTree& tree) {
  return WeightedMeasure(contender.totals.usage(), contender.parent->settings.policy,
                         contender.effective_weight, tree);
}

// The lowest and the highest usage / fair share among these kinds.
inline std::pair<double, double> RatiosOf(const Contender& owner, KindSet kinds) {
  std::pair ratios(kNoShare, 0.0);
  for (const Kind kind : kinds) {
    const double inverse = owner.inverse_share[kind];
    const double ratio =
        inverse == 0 ? kNoShare : static_cast<double>(owner.totals.usage()[kind]) * inverse;
    ratios = {std::min(ratios.first, ratio), std::max(ratios.second, ratio)};
  }
  return ratios;
}

// An hour's lag moves it half a share up or down the line. The term levels off, so no lag can shut
// a newcomer out.
inline double LagTerm(const Part& part, double owed_hours) {
  return -owed_hours / (1 + std::abs(owed_hours) / part.most_lag_term);
}

// What a parent's standing gains when its turn would go to `work`, which is in debt to its
// siblings. Otherwise a small debtor would use up the turns for which its large creditor does not
// fit.
inline double DebtTerm(const Part& parent, const Part& work) {
  double hours = kWellOwedHours;
  for (const Part* at = &work; at != &parent; at = at->parent) hours += at->owed_hours;
  return hours >= 0 ? 0 : LagTerm(parent, parent.owed_hours + hours) - parent.lag_term;
}

// A parent whose one child rightly holds all the CPUs must not look rich when another asks for a
// GPU. So between its lowest and highest ratio it stands as the child does whose work it would run.
// Below that, more children would win it more turns.
inline double StandingOf(const Part& part, std::pair<double, double> ratios, double of_child) {
  return std::clamp(of_child, ratios.first, ratios.second) + part.lag_term;
}

inline OrderKey KeyOf(const Part& part, double standing, double weighted_measure) {
  return {.tier = MinCovers(*part.owner, part.kinds) ? kCoveredTier : kUncoveredTier,
          .standing = standing,
          .measure = weighted_measure,
          .age = part.owner->age};
}

// What the queue's own max still allows.
inline Sketch Headroom(const Queue& queue) {
  Sketch headroom = Sketch::Unlimited();
  for (const Kind kind : queue.max_kinds)
    headroom.Set(kind, queue.max[kind] - queue.totals.usage()[kind]);
  return headroom;
}

}  // namespace fairshare
