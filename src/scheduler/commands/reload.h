// Changes the queue file of a running core.
#pragma once

#include "absl/status/status.h"
#include "scheduler/execution/relocator.h"
#include "scheduler/shares/share_keeper.h"

namespace fairshare {

// All or nothing, and it stops no work. Its cost grows with the queues, and with the apps only of
// those that go or that get another set of limits.
absl::Status ReloadConfig(const Config& config, Tables& tables, Ledger& ledger, ShareKeeper& shares,
                          Holds& holds, Relocator& relocator);

}  // namespace fairshare
