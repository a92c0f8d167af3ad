// Chooses where in a job a step's tasks run.
#pragma once

#include "slurm/cluster.h"
#include "slurm/step_slots.h"

namespace fairshare::slurm {

struct StepMember {
  const v1::Allocation* allocation = nullptr;
  int tasks = 0;
  std::vector<int> gpus;  // Its own among the allocation's, by place. None means all.
};

struct StepPlan {
  std::vector<StepMember> members;
  // With either, each task sees only its own.
  int gpus_per_task = 0;
  int tasks_per_gpu = 0;
  bool has_no_gpus = false;
};

// It waits until other steps have left enough room, or one of the blocked signals comes.
absl::StatusOr<StepPlan> PlanStep(const Arguments& options,
                                  const std::vector<v1::Allocation>& running,
                                  const StepSlots& slots);

// One of the blocked signals has come.
bool IsInterrupted();

}  // namespace fairshare::slurm
