// A job that only keeps its room for this process, as srun and salloc need one.
#pragma once

#include "slurm/cluster.h"

namespace fairshare::slurm {

// Waits for the job to start, and calls `use` with its variables in this process's environment. The
// job then ends with the status that `use` returns. It is cancelled if one of the blocked signals
// comes first, and it ends by itself a few minutes after this process dies.
absl::StatusOr<int> WithHeldJob(Client& client, const Arguments& options, const std::string& name,
                                absl::FunctionRef<absl::StatusOr<int>(const v1::App&)> use);

}  // namespace fairshare::slurm
