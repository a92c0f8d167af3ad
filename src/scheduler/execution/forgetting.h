// Keeps what has ended within bounds.
#pragma once

#include "base/limits.h"
#include "scheduler/placement/node_index.h"
#include "scheduler/shares/share_keeper.h"
#include "scheduler/tables/tables.h"

namespace fairshare {

// How much of the past is remembered.
struct Retention {
  size_t apps = limits::kEndedApps;
  size_t allocations = limits::kEndedAllocations;
  size_t nodes = limits::kLostNodes;
  size_t lags = limits::kAbsentPasts;
  size_t bytes_of_user = limits::of_user::kBytes;
};

// Frees objects, so nothing may be listed in the tables' changes.
void ForgetOldest(const Retention& retention, Tables& tables, Ledger& ledger,
                  const ShareKeeper& shares, NodeIndex& index);

}  // namespace fairshare
