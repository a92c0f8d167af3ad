// Accounting: what each allocation held, and for how long. It is read from the store, off the loop.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "fairshare/v1/types.pb.h"
#include "scheduler/model/app.h"
#include "store/journal.h"

namespace fairshare {

// As a v1::UsageRecord.
void EncodeUsage(const AllocationFacts& allocation, const AppFacts& app, const RequestSpec& request,
                 const std::string& node, Wire& wire);

// Visits the allocations that had not ended by `since`, running ones included, in no set order.
absl::Status ReadUsage(Journal& journal, absl::Time since,
                       absl::FunctionRef<absl::Status(const v1::UsageRecord&)> visit);

}  // namespace fairshare
