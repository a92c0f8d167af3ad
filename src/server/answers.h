// The questions about an app whose answers go on in history. Each function answers from the core,
// on the loop. What it returns, unless that is empty, finishes `response` from history.
#pragma once

#include "api/queries.h"
#include "fairshare/v1/usage_service.pb.h"
#include "server/archive.h"
#include "server/inbox.h"

namespace fairshare {

using Sequel = absl::StatusOr<HistoryRead>;

Sequel Begin(const CoreView& view, const v1::GetAppRequest& request, const Viewer& viewer,
             v1::GetAppResponse& response);
Sequel Begin(const CoreView& view, const v1::ListAllocationsRequest& request, const Viewer& viewer,
             v1::ListAllocationsResponse& response);
Sequel Begin(const CoreView& view, const v1::ExplainAppRequest& request, const Viewer& viewer,
             v1::ExplainAppResponse& response);
Sequel Begin(const CoreView& view, const v1::ReadAppEventsRequest& request, const Viewer& viewer,
             v1::ReadAppEventsResponse& response);

// These two block, and are for any thread but the loop's.
absl::StatusOr<std::vector<v1::UsageRecord>> ReadRunningUsage(Inbox& inbox);
absl::StatusOr<v1::UsageReport> ReportUsage(Inbox& inbox, Archive& archive,
                                            const v1::ReportUsageRequest& request);

}  // namespace fairshare
