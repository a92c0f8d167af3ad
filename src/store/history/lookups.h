// What the tables of history say of apps, allocations and events.
#pragma once

#include "fairshare/v1/event_service.pb.h"
#include "fairshare/v1/query_service.pb.h"
#include "fairshare/v1/usage_service.pb.h"
#include "store/history/database.h"

namespace fairshare {

struct UseSum {
  // Of an allocation that ran for so many seconds.
  void Add(const v1::Use& more, double seconds);

  v1::Use use;
  double gpu_seconds = 0;  // The time over which the GPUs' use is a mean.
};

// Of the allocations that have ended.
absl::StatusOr<UseSum> UseOf(Database& history, uint64_t app);
// With its commands, which the caller must hide from others.
absl::StatusOr<v1::GetAppResponse> FindEndedApp(Database& history, uint64_t app);
absl::Status ListEndedApps(Database& history, const v1::ListHistoryRequest& request,
                           v1::ListHistoryResponse& response);
// By id, from `first`, until `visit` returns false.
absl::Status VisitEndedAllocations(Database& history, uint64_t app, uint64_t first,
                                   absl::FunctionRef<bool(v1::Allocation)> visit);
absl::Status ListFailures(Database& history, uint64_t app, bool with_output,
                          google::protobuf::RepeatedPtrField<v1::Failure>& failures);

// Those with ids between the two, until `visit` returns false. Some may not pass the filter.
struct EventRange {
  uint64_t after = 0;
  uint64_t before = 0;
  bool newest_first = false;
};
using EventVisitor = absl::FunctionRef<bool(uint64_t id, const v1::Event&)>;
absl::Status VisitEvents(Database& history, EventRange range, const v1::EventFilter& filter,
                         EventVisitor visit);

}  // namespace fairshare
