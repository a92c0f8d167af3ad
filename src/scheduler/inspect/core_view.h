// The whole core, for those who only read it. Use it on the thread that owns the core.
#pragma once

#include "scheduler/planning/planner.h"

namespace fairshare {

struct CoreView {
  const absl::Time& now;
  const KindTable& kinds;
  const QueueTree& tree;
  const NodeTable& nodes;
  const AppTable& apps;
  const AllocationTable& allocations;
  const Changes& changes;
  const Ledger& ledger;
  const ShareKeeper& shares;
  const Placer& placer;
  const Holds& holds;
  const Planner& planner;
  const bool& settled;  // The last Schedule left nothing that fits.
  const std::map<std::string, Booking>& bookings;
};

}  // namespace fairshare
