#include "scheduler/accounting/history.h"

#include <cmath>

#include "scheduler/accounting/keys.h"

namespace fairshare {

double PastUsageAt(const Queue& queue, absl::Time now, const QueueTree& tree) {
  if (now <= queue.past.at) return queue.past.share;
  const double kept =
      std::exp2(-absl::FDivDuration(now - queue.past.at, *queue.parent->settings.half_life));
  return kept * queue.past.share +
         (1 - kept) * WeightedMeasure(queue.totals.usage(), Policy::kDrf, 1, tree);
}

void AccruePastUsage(Queue& queue, absl::Time now, const QueueTree& tree) {
  queue.past = {PastUsageAt(queue, now, tree), now};
  // In this form it stays the same while the queue is idle, so siblings need not be kept in step.
  queue.past_key =
      std::log2(queue.past.share / std::max(queue.settings.weight, limits::kLeastWeight)) +
      absl::FDivDuration(now - absl::UnixEpoch(), *queue.parent->settings.half_life);
}

void ApplyHistoryToChildren(const Queue& parent, absl::Time now, const QueueTree& tree) {
  // A weight of 0 would mean something else, and the shares need a bounded range.
  constexpr double kMostHalvings = 20;
  double past = 0;
  double weight = 0;
  for (Queue* const child : parent.children) {
    AccruePastUsage(*child, now, tree);
    past += child->past.share;
    weight += child->settings.weight;
  }
  for (Queue* const child : parent.children) {
    const double own = child->settings.weight;
    const double halvings = past > 0 && own > 0 ? (child->past.share / past) / (own / weight) : 0;
    child->effective_weight = own * std::exp2(-std::min(halvings, kMostHalvings));
  }
}

}  // namespace fairshare
