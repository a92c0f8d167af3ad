// Past usage: a queue's dominant share, averaged over time with weights that halve every half-life.
#pragma once

#include "scheduler/tables/queue_tree.h"

namespace fairshare {

inline bool HasHistory(const Queue& queue) {
  return queue.parent != nullptr && queue.parent->settings.half_life;
}

// These two need HasHistory.
double PastUsageAt(const Queue& queue, absl::Time now, const QueueTree& tree);
// Call before the queue's usage changes.
void AccruePastUsage(Queue& queue, absl::Time now, const QueueTree& tree);

// Multiplies each child's weight by 2^-(its part of their past usage / its part of their weight).
void ApplyHistoryToChildren(const Queue& parent, absl::Time now, const QueueTree& tree);

}  // namespace fairshare
