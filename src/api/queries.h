// The API's questions, answered from the core's state. Each does a bounded amount of work.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/query_service.pb.h"
#include "scheduler/inspect/core_view.h"

namespace fairshare {

struct Viewer {
  std::string user;
  bool sees_all_commands = false;  // Though never another user's environment.
};

absl::Status Answer(const CoreView& view, const v1::GetClusterRequest& request,
                    v1::GetClusterResponse& response);
absl::Status Answer(const CoreView& view, const v1::ListQueuesRequest& request,
                    v1::ListQueuesResponse& response);
absl::Status Answer(const CoreView& view, const v1::GetAppRequest& request, const Viewer& viewer,
                    v1::GetAppResponse& response);
// The two halves of that: all there is to say, and then what the viewer may not see taken out.
void DescribeWhole(const CoreView& view, const App& app, int first_request,
                   v1::GetAppResponse& response);
void ShowOnlyTo(const Viewer& viewer, v1::GetAppResponse& response);
absl::Status Answer(const CoreView& view, const v1::ListBookingsRequest& request,
                    v1::ListBookingsResponse& response);
absl::Status Answer(const CoreView& view, const v1::ListAppsRequest& request,
                    v1::ListAppsResponse& response);
absl::Status Answer(const CoreView& view, const v1::ListAllocationsRequest& request,
                    v1::ListAllocationsResponse& response);
absl::Status Answer(const CoreView& view, const v1::ListNodesRequest& request,
                    v1::ListNodesResponse& response);
absl::Status Answer(const CoreView& view, const v1::ReadAppEventsRequest& request,
                    v1::ReadAppEventsResponse& response);
absl::Status Answer(const CoreView& view, const v1::ListUsersRequest& request,
                    v1::ListUsersResponse& response);
// The exceptions: these read every shape, every rival, and everything.
// The first page fills `counts`, by the ids of shapes, and later pages only read it.
using DemandCounts = std::vector<std::pair<uint64_t, int64_t>>;
absl::Status Answer(const CoreView& view, const v1::ListUnmetDemandRequest& request,
                    DemandCounts& counts, v1::ListUnmetDemandResponse& response);
inline absl::Status Answer(const CoreView& view, const v1::ListUnmetDemandRequest& request,
                           v1::ListUnmetDemandResponse& response) {
  DemandCounts counts;
  return Answer(view, request, counts, response);
}
absl::Status Answer(const CoreView& view, const v1::ExplainAppRequest& request,
                    v1::ExplainAppResponse& response);
absl::Status Answer(const CoreView& view, const v1::AuditRequest& request,
                    v1::AuditResponse& response);

}  // namespace fairshare
