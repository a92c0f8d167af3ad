// Slurm's commands. Each is in the file of its name, but for the last two, which are in
// accounts.cc.
#pragma once

#include "slurm/arguments.h"

namespace fairshare::slurm {

absl::Status Sbatch(const Words& words);
absl::Status Srun(const Words& words);
absl::Status Salloc(const Words& words);
absl::Status Squeue(const Words& words);
absl::Status Sacct(const Words& words);
absl::Status Scancel(const Words& words);
absl::Status Sinfo(const Words& words);
absl::Status Scontrol(const Words& words);
absl::Status Sshare(const Words& words);
absl::Status Sacctmgr(const Words& words);

}  // namespace fairshare::slurm
