// Keeps each user within their own part of the limits that all share.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "scheduler/placement/node_index.h"
#include "scheduler/tables/tables.h"

namespace fairshare {

absl::Status CheckUserMayAddApp(const Tables& tables, const AppSettings& app, const Queue& leaf);

// For requests that have been checked. `app` is null for a new app.
absl::Status CheckUserMayAsk(const Tables& tables, const NodeIndex& index,
                             const AppSettings& settings, const App* app,
                             const std::vector<RequestSpec>& requests);

}  // namespace fairshare
