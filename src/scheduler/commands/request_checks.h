// Checks of requests against their queue, their app and the limits on all live work.
#pragma once

#include <string>
#include <vector>

#include "scheduler/accounting/ledger.h"
#include "scheduler/placement/node_index.h"
#include "scheduler/tables/tables.h"

namespace fairshare {

// For both, `app` is null for a new app.
Request* FindRequest(const App* app, const std::string& name);
// Puts each request into its checked form.
absl::Status CheckRequests(const Tables& tables, const Ledger& ledger, const NodeIndex& index,
                           const Queue& leaf, const App* app, std::vector<RequestSpec>& requests,
                           bool by_admin = false);

}  // namespace fairshare
