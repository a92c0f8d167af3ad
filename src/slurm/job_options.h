// The options of sbatch, srun and salloc.
#pragma once

#include <cstdint>
#include <optional>

#include "slurm/arguments.h"

namespace fairshare::slurm {

enum class Starter : uint8_t { kSbatch, kSrun, kSalloc };

absl::StatusOr<Arguments> ParseJobOptions(Starter starter, const Words& words);

// A flag outranks a variable, and that a line of the script. It then refuses what we lack, and
// notes what has no effect.
absl::Status CompleteJobOptions(Starter starter, const Arguments& of_lines, Arguments& options);

// The option's value, if it is given. It must be a number from `least` to a million.
absl::StatusOr<std::optional<int>> NumberOf(const Arguments& options, const std::string& name,
                                            int least = 1);

}  // namespace fairshare::slurm
