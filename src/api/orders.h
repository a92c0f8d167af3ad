// A node's orders, as the API gives them. Call on the thread that owns the core.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "fairshare/v1/node_service.pb.h"
#include "scheduler/execution/orders.h"
#include "scheduler/inspect/core_view.h"

namespace fairshare {

// The token that an app's commands are given.
using TokenOfApp = absl::FunctionRef<std::string(const App&)>;

// Appends an encoded HeartbeatResponse to `out`.
void EncodeOrders(const CoreView& view, const Node& node, const Orders& orders, TokenOfApp token_of,
                  std::string& out);

v1::HeartbeatResponse DescribeOrders(
    const CoreView& view, const Node& node, const Orders& orders,
    TokenOfApp token_of = [](const App& /*app*/) { return std::string(); });

}  // namespace fairshare
