// Reads a scenario file. docs/scenarios.md describes the format.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "sim/scenario.h"

namespace fairshare {

// The error has a line for every problem in the file.
// `instead` takes the place of the queue file that the scenario starts with.
absl::StatusOr<Scenario> ReadScenarioFile(const std::string& path, const Config* instead = nullptr);
absl::StatusOr<Scenario> ParseScenario(const std::string& text);

}  // namespace fairshare
