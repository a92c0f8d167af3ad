// Shares a job's CPUs and GPUs among the steps that run in it at the same time.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/files.h"

namespace fairshare::slurm {

// Each CPU or GPU is a byte of one file, and a step locks its own. So they are free again however
// srun ends.
class StepSlots {
 public:
  // With no directory, as inside a step, everything counts as free.
  explicit StepSlots(const std::string& directory);

  // 0 for the job's first step, and so on.
  int NextStepId() const;
  // The numbers of so many free ones, which are then taken. If there are too few it takes none.
  std::optional<std::vector<int>> Take(size_t member, bool of_gpus, int wanted, int existing) const;
  void Release(size_t member) const;

 private:
  bool Lock(int kind, off_t start, off_t length) const;

  FileHandle file_;
};

}  // namespace fairshare::slurm
