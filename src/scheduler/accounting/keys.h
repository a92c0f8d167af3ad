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
inline bool MinCovers(const Queue& queue, KindSet kinds, const Quantities& usage) {
  const KindSet named = kinds & queue.min_kinds;
  for (const Kind kind : named) {
    if (usage[kind] >= queue.min[kind]) return false;
  }
  return !named.empty();
}

inline bool MinCovers(const Queue& queue, KindSet kinds) {
  return MinCovers(queue, kinds, queue.totals.usage());
}

// True if usage / fair share would be under `part`, which ShareRatio can miss by a rounding.
inline bool IsBelowShare(const Queue& queue, KindSet kinds, const Quantities& usage,
                         double part = 1) {
  for (const Kind kind : kinds) {
    if (static_cast<double>(usage[kind]) >= part * static_cast<double>(queue.fair_share[kind]))
      return false;
  }
  return true;
}

// The largest usage / fair share among `kinds`.
inline double ShareRatio(const Queue& queue, KindSet kinds) {
  double ratio = 0;
  for (const Kind kind : kinds) {
    if (queue.inverse_share[kind] == 0) return kNoShare;
    ratio = std::max(ratio,
                     static_cast<double>(queue.totals.usage()[kind]) * queue.inverse_share[kind]);
  }
  return ratio;
}

// Whether a leaf's first request may have a turn that a later one earned. It may if it uses some of
// the same kinds, and the fair shares leave to spare every kind of which it has had its share.
inline bool MayTakeTurnOf(const Queue& leaf, KindSet first, KindSet later) {
  for (const Kind kind : first) {
    if (static_cast<double>(leaf.totals.usage()[kind]) * leaf.inverse_share[kind] < 1 &&
        leaf.inverse_share[kind] > 0)
      continue;
    for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
      if (queue->fully_shared.Has(kind)) return false;
    }
  }
  return !(first & later).empty();
}

// A non-root queue's key for work of these kinds, before its children are taken into account.
inline OrderKey QueueKey(const Queue& queue, KindSet kinds, double weighted_measure) {
  return {.tier = MinCovers(queue, kinds) ? kCoveredTier : kUncoveredTier,
          .ratio = ShareRatio(queue, kinds),
          .measure = weighted_measure,
          .past = queue.past_key,
          .age = queue.age};
}

// A parent stands in line no further back than the child whose work it would run.
inline OrderKey OnBehalfOf(OrderKey key, double ratio_of_child) {
  key.ratio = std::min(key.ratio, ratio_of_child);
  return key;
}

inline double WeightedMeasure(const Queue& queue, const QueueTree& tree) {
  return WeightedMeasure(queue.totals.usage(), queue.parent->settings.policy,
                         queue.effective_weight, tree);
}

// What the queue's own max still allows.
inline Sketch Headroom(const Queue& queue) {
  Sketch headroom = Sketch::Unlimited();
  for (const Kind kind : queue.max_kinds)
    headroom.Set(kind, queue.max[kind] - queue.totals.usage()[kind]);
  return headroom;
}

}  // namespace fairshare
