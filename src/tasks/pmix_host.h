// Hosts the PMIx library's server, by which Open MPI's processes find each other. A process has
// one.
#pragma once

#include "absl/status/statusor.h"
#include "tasks/world.h"

namespace fairshare {

// Returns the variables of each of this member's tasks, as "NAME=value". It keeps its files in
// `directory`.
absl::StatusOr<std::vector<std::vector<std::string>>> StartPmix(const World& world,
                                                                const std::string& directory);

}  // namespace fairshare
