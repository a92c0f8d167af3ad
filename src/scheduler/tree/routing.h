// Decides which leaf an app goes to.
#pragma once

#include "absl/status/statusor.h"
#include "scheduler/tree/queue_tree.h"

namespace fairshare {

// The queue that the app names, else root.default, else the only leaf.
absl::StatusOr<Queue*> Route(const QueueTree& tree, const AppSpec& app);

}  // namespace fairshare
