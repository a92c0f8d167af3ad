// Decides which leaf an app goes to, and who may use a queue.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/tables/queue_tree.h"

namespace fairshare {

// By the routing rules, which may create a queue. With none: the queue that the app names, else
// root.default, else the only leaf.
absl::StatusOr<Queue*> Route(QueueTree& tree, const AppSpec& app);

// Whether it is a leaf that takes this user's apps.
absl::Status CheckUsable(const Queue& queue, const AppSettings& app, bool ignores_access_lists);

// Whether an `admin` list on the queue or above it has the user.
bool Administers(const Queue& queue, const std::string& user,
                 const std::vector<std::string>& groups);

}  // namespace fairshare
