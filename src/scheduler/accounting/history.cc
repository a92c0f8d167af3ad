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
}

bool ApplyHistoryToChildren(const Queue& parent, absl::Time now, const QueueTree& tree) {
  // A weight of 0 would mean something else, and the shares need a bounded range.
  constexpr double kMostHalvings = 20;
  constexpr double kSettledHalvings = 1e-3;
  const auto weight_of_children = [](const Queue& queue) {
    double weight = 0;
    for (const Queue* const child : queue.children) weight += child->settings.weight;
    return std::max(weight, limits::kLeastWeight);
  };
  double part_for_each_weight = 1 / weight_of_children(parent);
  for (const Queue* at = &parent; at->parent != nullptr; at = at->parent)
    part_for_each_weight *=
        std::max(at->settings.weight, limits::kLeastWeight) / weight_of_children(*at->parent);
  bool moves = false;
  for (Queue* const child : parent.children) {
    AccruePastUsage(*child, now, tree);
    const double own = child->settings.weight;
    if (own == 0) continue;
    const auto halvings = [&](double usage) {
      return std::min(usage / (own * part_for_each_weight), kMostHalvings);
    };
    const double present = WeightedMeasure(child->totals.usage(), Policy::kDrf, 1, tree);
    child->effective_weight = own * std::exp2(-halvings(child->past.share));
    moves |= std::abs(halvings(present) - halvings(child->past.share)) > kSettledHalvings;
  }
  return moves;
}

}  // namespace fairshare
