// Past usage: a queue's dominant share, averaged over time with weights that halve every half-life.
#pragma once

#include "scheduler/tables/queue_tree.h"

namespace fairshare {

// These two are for a queue that has history.
double PastUsageAt(const Queue& queue, absl::Time now, const QueueTree& tree);
// Call before the queue's usage changes.
void AccruePastUsage(Queue& queue, absl::Time now, const QueueTree& tree);

// Multiplies each child's weight by 2^-(its past usage / the part of the cluster that weights give
// it). Returns whether time alone would still move them.
bool ApplyHistoryToChildren(const Queue& parent, absl::Time now, const QueueTree& tree);

}  // namespace fairshare
