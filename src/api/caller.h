// The queues and limits that apply to one user.
#pragma once

#include "fairshare/v1/query_service.pb.h"
#include "scheduler/scheduler.h"

namespace fairshare {

// `app` is one that they might submit, with no queue named. Call on the thread that owns the core.
void DescribeQueuesFor(Scheduler& scheduler, const AppSpec& app, bool may_administer,
                       v1::GetCallerResponse& response);

}  // namespace fairshare
