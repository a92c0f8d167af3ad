// What `simulate` and `drive` share: playing with a progress bar, and printing the outcome.
#pragma once

#include <string>

#include "cli/flags.h"
#include "sim/scenario.h"
#include "sim/stage.h"

namespace fairshare {

// `explained` is the app whose reasons the stage adds, if any. Fails if an expectation is not met.
// `path` is the scenario's, for the messages.
absl::Status PlayAndPrint(const std::string& path, const Scenario& scenario, Stage& stage,
                          const OutputFlag& output, const std::string& explained = "");

}  // namespace fairshare
