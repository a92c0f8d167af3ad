// Adds up resource-hours within a period, split by any keys.
#pragma once

#include <vector>

#include "absl/time/time.h"
#include "fairshare/v1/usage_service.pb.h"
#include "store/history/database.h"

namespace fairshare {

// Counts the allocation once, with so many seconds of it.
void AddHours(const v1::UsageRecord& run, double seconds, v1::UsageTotal& total);
void AddTotal(const v1::UsageTotal& more, v1::UsageTotal& total);

// Those that end at `since` or later, until `visit` returns false.
absl::Status VisitRuns(Database& history, double since,
                       absl::FunctionRef<bool(const v1::UsageRecord&)> visit);
// Whether the record of an allocation that ran a moment ago is in the tables by now.
bool HasEndedSince(Database& history, const v1::UsageRecord& running);

struct UsageSources {
  Database& history;
  const std::vector<v1::UsageRecord>& running;  // Read before the tables were brought up to date.
  absl::Time now;
  absl::Time complete_since;
};

absl::StatusOr<v1::UsageReport> ReportUsage(const v1::ReportUsageRequest& request,
                                            const UsageSources& sources);

}  // namespace fairshare
