// The core's state as the API shows it. Call on the thread that owns the core.
#pragma once

#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/node_service.pb.h"
#include "fairshare/v1/query_service.pb.h"
#include "fairshare/v1/types.pb.h"
#include "scheduler/inspect/core_view.h"
#include "scheduler/inspect/unmet_demand.h"

namespace fairshare {

v1::AppState StateOf(const App& app);
v1::AllocationState StateOf(const Allocation& allocation);
v1::NodeState StateOf(const Node& node);
bool IsFailure(v1::EndReason reason);
// Allocations that it waits for, with those that a max_parallel holds back.
int64_t PendingOf(const App& app);

void Describe(const CoreView& view, const Queue& queue, v1::Queue& out);
void Describe(const CoreView& view, const App& app, v1::App& out);
// With its command and environment, which the caller must hide from others.
void Describe(const CoreView& view, const Request& request, v1::RequestStatus& out);
void Describe(const Notice& notice, v1::Notice& out);
void Describe(const CoreView& view, const Allocation& allocation, v1::Allocation& out);
void Describe(const CoreView& view, const Node& node, v1::Node& out);
// With whose it is, and until when it may run.
void DescribeOnNode(const CoreView& view, const Allocation& allocation, v1::Allocation& out);
// It looks at every node.
void Describe(const CoreView& view, const Booking& booking, v1::Booking& out);

void Describe(const CoreView& view, const UnmetDemand& demand, v1::UnmetDemand& out);
void Describe(const CoreView& view, const Account& account, v1::Account& out);

void DescribeWaiting(const CoreView& view, const App& app,
                     google::protobuf::RepeatedPtrField<v1::Reason>& out);
void DescribeEvent(const CoreView& view, const App& app, uint64_t cursor, v1::AppEvent& out);

// Only the hours. The queue may have gone.
void DescribeHours(const CoreView& view, const std::string& path, v1::Queue& out);
// Every user that a leaf has divided among, with only the names and the hours.
void DescribeUsersOverTime(const CoreView& view,
                           google::protobuf::RepeatedPtrField<v1::Account>& out);

}  // namespace fairshare
