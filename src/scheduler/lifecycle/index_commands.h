// Commands about single indexes of a request.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/state.h"

namespace fairshare {

// `request` may be empty if the app has only one.
absl::StatusOr<const App*> CancelIndexes(State& state, AppId id, const std::string& request,
                                         std::vector<int64_t> indexes);

}  // namespace fairshare
