// What one line of `sacctmgr dump` allows an account or a user.
#pragma once

#include <optional>

#include "config/import/kind_map.h"
#include "config/import/slurm.h"

namespace fairshare {

struct SlurmLimits {
  // Nothing if it shares its parent's.
  std::optional<double> shares = 1;
  // Of all that is below it together.
  NamedAmounts group_max;
  std::optional<int64_t> group_jobs;
  // These pass down to the accounts and users below, unless those have their own.
  std::optional<int64_t> jobs;
  NamedAmounts per_job;
  NamedAmounts per_node;
  std::optional<absl::Duration> wall;
};

// What has no equal goes to the notes.
absl::StatusOr<SlurmLimits> ReadSlurmLimits(const SlurmLine& line, KindMap& kinds,
                                            ImportNotes& notes);

}  // namespace fairshare
