// What each entry of the waiting orders should say. The Ledger writes it and the audit checks it.
#pragma once

#include <algorithm>
#include <limits>

#include "scheduler/accounting/keys.h"
#include "scheduler/model/node.h"
#include "scheduler/model/queue.h"

namespace fairshare {

inline bool Waits(const ShapeGroup& group) {
  return group.viable && group.barred_by == nullptr && !group.waiting.empty();
}

inline WaitingSummary SummaryOf(const ShapeGroup& group) {
  constexpr float kNone = std::numeric_limits<float>::infinity();
  constexpr float kUsualBytesPerMilliCpu = (4 << 20) * 1.024F;
  const Sketch& needs = group.shape->sketch;
  const bool memory_heavy = needs[kMemory] > needs[kCpu] * kUsualBytesPerMilliCpu;
  WaitingSummary summary{
      .smallest = needs,
      .marks = group.shape->pool->bit |
               (group.stay == absl::InfiniteDuration() ? WaitingSummary::kWithoutTimeLimit : 0),
      .cpu_if_cpu_heavy = memory_heavy ? kNone : needs[kCpu],
      .memory_if_memory_heavy = memory_heavy ? needs[kMemory] : kNone,
      .shortest_stay = static_cast<float>(absl::ToDoubleSeconds(group.stay))};
  summary.MarkUntried(group.untried);
  return summary;
}

// Null if nothing waits below, or the queue's max bars all of it. A part that is out of its
// parent's order costs the search nothing.
inline const WaitingSummary* WaitingBelow(const Part& part) {
  const WaitingSummary* summary = nullptr;
  if (!part.groups.empty()) summary = &part.groups.summary();
  if (!part.children.empty()) summary = &part.children.summary();
  if (summary == nullptr || part.owner->max_kinds.empty()) return summary;
  return summary->MayFitIn(Headroom(*part.owner->queue)) ? summary : nullptr;
}

// A lower bound on the standing of whichever child a search will pick.
inline double LowestChildStanding(const Part& part) {
  if (part.children.empty()) return kNoShare;
  const OrderKey& first = part.children.first().key();
  if (first.tier != kCoveredTier) return first.standing;
  const auto* const uncovered =
      part.children.LowerBound({.tier = kUncoveredTier, .standing = -kNoShare});
  return uncovered == nullptr ? first.standing
                              : std::min(first.standing, uncovered->key().standing);
}

}  // namespace fairshare
