// Rebuilds a core from stored facts alone. Totals, orders and shares are all computed afresh.
#pragma once

#include "scheduler/commands/app_commands.h"
#include "scheduler/execution/bookings.h"
#include "scheduler/execution/membership.h"
#include "scheduler/model/facts.h"

namespace fairshare {

// The core must be new. Nodes come back unreachable and must register; apps whose queue is gone get
// one that drains. After a failure the core is of no use.
absl::Status Restore(Facts facts, Tables& tables, Ledger& ledger, Relocator& relocator,
                     Executor& executor, Membership& membership, Gates& gates, Bookings& bookings,
                     AppCommands& apps);

}  // namespace fairshare
