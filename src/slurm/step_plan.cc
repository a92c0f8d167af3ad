#include "slurm/step_plan.h"

#include <unistd.h>

#include <csignal>
#include <random>

#include "absl/strings/match.h"
#include "base/ranges.h"
#include "slurm/job_options.h"
#include "slurm/job_shape.h"

namespace fairshare::slurm {

namespace {

struct StepWish {
  std::vector<size_t> candidates;  // Places among the job's allocations.
  std::vector<int> tasks;          // On each node.
  int cpus_per_task = 1;
  int gpus_per_node = 0;
  StepPlan binding;  // With no members.
};

int CountOf(const v1::Allocation& allocation, const char* kind) {
  return kind == std::string("gpu")
             ? allocation.devices_size()
             : static_cast<int>(std::ceil(AmountOf(allocation.resources(), kind)));
}

absl::StatusOr<std::vector<size_t>> CandidatesOfStep(const Arguments& options,
                                                     const std::vector<v1::Allocation>& running) {
  ASSIGN_OR_RETURN(const Words wanted,
                   options.has("nodelist") ? ExpandNames(options.get("nodelist")) : Words());
  ASSIGN_OR_RETURN(const Words barred,
                   options.has("exclude") ? ExpandNames(options.get("exclude")) : Words());
  ASSIGN_OR_RETURN(const std::optional<int> first, NumberOf(options, "relative", 0));
  std::vector<size_t> places;
  for (size_t place = first.value_or(0); place < running.size(); ++place) {
    const std::string& node = running[place].node();
    if ((wanted.empty() || std::ranges::count(wanted, node) > 0) &&
        std::ranges::count(barred, node) == 0)
      places.push_back(place);
  }
  if (places.empty() || places.size() < wanted.size())
    return Invalid("Requested node configuration is not available");
  return places;
}

// What is not given is as the job has it.
absl::StatusOr<std::vector<int>> TasksOfStep(Arguments options, int candidates) {
  const bool names_nodes = options.has("nodes") || options.has("nodelist");
  const auto inherit = [&](const char* name, const char* variable) {
    if (!Variable(variable).empty() &&
        options.get("jobid", Variable("SLURM_JOB_ID")) == Variable("SLURM_JOB_ID"))
      options.given.emplace(name, Variable(variable));
  };
  if (!options.has("ntasks")) inherit("ntasks-per-node", "SLURM_NTASKS_PER_NODE");
  if (!options.has("ntasks-per-node") ||
      (!names_nodes && options.get("ntasks-per-node") == Variable("SLURM_NTASKS_PER_NODE")))
    inherit("ntasks", "SLURM_NTASKS");
  if (!names_nodes && !options.has("exclude") && !options.has("relative"))
    inherit("nodes", "SLURM_JOB_NUM_NODES");
  ASSIGN_OR_RETURN(const std::optional<int> nodes, NumberOf(options, "nodes"));
  ASSIGN_OR_RETURN(const std::optional<int> tasks, NumberOf(options, "ntasks"));
  ASSIGN_OR_RETURN(const std::optional<int> per_node, NumberOf(options, "ntasks-per-node"));
  if (nodes > candidates) return Invalid("Requested node configuration is not available");
  const int used = nodes.value_or(candidates);
  return tasks ? Dealt(*tasks, std::min(used, *tasks))
               : std::vector<int>(used, per_node.value_or(1));
}

absl::StatusOr<StepWish> WishOfStep(const Arguments& options,
                                    const std::vector<v1::Allocation>& running) {
  StepWish wish;
  ASSIGN_OR_RETURN(wish.candidates, CandidatesOfStep(options, running));
  ASSIGN_OR_RETURN(wish.tasks, TasksOfStep(options, static_cast<int>(wish.candidates.size())));
  ASSIGN_OR_RETURN(const std::optional<int> cpus, NumberOf(options, "cpus-per-task"));
  wish.cpus_per_task = options.has("overcommit") ? 0 : cpus.value_or(1);
  ASSIGN_OR_RETURN(const NamedAmounts gres, GresOf(options));
  const auto count = [](const std::string& text) {
    return ParseGpus(text).value_or(std::pair("", 0)).second;
  };
  wish.gpus_per_node = std::max(
      GpusIn(gres), RoundedUp(count(options.get("gpus")), static_cast<int>(wish.tasks.size())));
  const bool names_gpus =
      options.has("gres") || options.has("gpus") || options.has("gpus-per-node");
  const auto own_or_jobs = [&](const char* name, const char* variable) {
    return count(options.get(name, names_gpus ? "" : Variable(variable)));
  };
  StepPlan& binding = wish.binding;
  if (!absl::EndsWith(options.get("gpu-bind"), "none")) {
    binding.gpus_per_task = own_or_jobs("gpus-per-task", "SLURM_GPUS_PER_TASK");
    if (binding.gpus_per_task == 0)
      binding.tasks_per_gpu = own_or_jobs("ntasks-per-gpu", "SLURM_NTASKS_PER_GPU");
  }
  if (binding.tasks_per_gpu > 0)
    wish.gpus_per_node =
        std::max(wish.gpus_per_node, RoundedUp(wish.tasks[0], binding.tasks_per_gpu));
  binding.has_no_gpus = names_gpus && wish.gpus_per_node == 0 && binding.gpus_per_task == 0;
  if (int64_t{wish.tasks[0]} * wish.cpus_per_task > CountOf(running[0], "cpu"))
    return Invalid("More processors requested than permitted");
  if (std::max<int64_t>(wish.gpus_per_node, int64_t{wish.tasks[0]} * binding.gpus_per_task) >
      CountOf(running[0], "gpu"))
    return Invalid("Invalid generic resource (gres) specification");
  return wish;
}

std::optional<StepPlan> TryToPlace(const StepWish& wish, const std::vector<v1::Allocation>& running,
                                   const StepSlots& slots) {
  StepPlan plan = wish.binding;
  for (const size_t place : wish.candidates) {
    const int tasks = wish.tasks[plan.members.size()];
    if (!slots.Take(place, /*of_gpus=*/false, tasks * wish.cpus_per_task,
                    CountOf(running[place], "cpu")))
      continue;
    const auto gpus = slots.Take(place, /*of_gpus=*/true,
                                 std::max(wish.gpus_per_node, tasks * plan.gpus_per_task),
                                 CountOf(running[place], "gpu"));
    if (gpus) plan.members.push_back({&running[place], tasks, *gpus});
    if (plan.members.size() == wish.tasks.size()) return plan;
  }
  for (const size_t place : wish.candidates) slots.Release(place);
  return std::nullopt;
}

}  // namespace

bool IsInterrupted() {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigisemptyset(&pending) == 0;
}

absl::StatusOr<StepPlan> PlanStep(const Arguments& options,
                                  const std::vector<v1::Allocation>& running,
                                  const StepSlots& slots) {
  ASSIGN_OR_RETURN(const StepWish wish, WishOfStep(options, running));
  const StepSlots unshared("");
  for (std::minstd_rand random(getpid()); !IsInterrupted();) {
    if (const std::optional<StepPlan> plan =
            TryToPlace(wish, running, options.has("overlap") ? unshared : slots))
      return *plan;
    // Two that each took half must not try again together.
    absl::SleepFor(absl::Milliseconds(20 + random() % 200));
  }
  return WrongState("Job/step already completing or completed");
}

}  // namespace fairshare::slurm
