// Accounting: what each allocation held, and for how long.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "fairshare/v1/types.pb.h"
#include "scheduler/model/changes.h"
#include "store/journal.h"

namespace fairshare {

// As a v1::UsageRecord: of its time in its app's present leaf, or in one that it has just left.
void EncodeUsage(const Allocation& allocation, Wire& wire);
void EncodeUsage(const Stint& stint, absl::Time until, Wire& wire);

}  // namespace fairshare
