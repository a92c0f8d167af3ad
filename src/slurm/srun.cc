#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/output_pattern.h"
#include "base/ranges.h"
#include "client/command_here.h"
#include "client/conversation.h"
#include "client/lookup.h"
#include "slurm/commands.h"
#include "slurm/held_job.h"
#include "slurm/job_environment.h"
#include "slurm/job_options.h"
#include "slurm/jobs.h"
#include "slurm/step_plan.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

// Only the node knows the names of its GPUs.
constexpr const char* kPickGpus =
    R"sh(export CUDA_VISIBLE_DEVICES=$(echo "$CUDA_VISIBLE_DEVICES" | cut -d, -f"$FAIRSHARE_GPU_PLACES"); exec "$@")sh";

// This process's limits, as `ulimit` has set them. With no names it takes all.
absl::Status AddLimits(Words names, v1::Step& step) {
  const std::map<std::string, __rlimit_resource> resources = {
      {"AS", RLIMIT_AS},         {"CORE", RLIMIT_CORE},   {"CPU", RLIMIT_CPU},
      {"DATA", RLIMIT_DATA},     {"FSIZE", RLIMIT_FSIZE}, {"MEMLOCK", RLIMIT_MEMLOCK},
      {"NOFILE", RLIMIT_NOFILE}, {"NPROC", RLIMIT_NPROC}, {"RSS", RLIMIT_RSS},
      {"STACK", RLIMIT_STACK}};
  for (std::string& name : names) {
    absl::AsciiStrToUpper(&name);
    if (!resources.contains(name) && name != "ALL" && name != "NONE") return BadValue("propagate");
  }
  for (const auto& [name, resource] : resources) {
    const bool is_wanted =
        names.empty() || names[0] == "ALL" || std::ranges::count(names, name) > 0;
    if (rlimit limit{}; is_wanted && getrlimit(resource, &limit) == 0)
      (*step.mutable_soft_limits())[resource] = limit.rlim_cur;
  }
  return absl::OkStatus();
}

class StepBuilder {
 public:
  StepBuilder(const Arguments& options, const Job& job, StepPlan plan, int id)
      : options_(options), job_(job), plan_(std::move(plan)), id_(absl::StrCat(id)) {
    for (const StepMember& member : plan_.members) {
      tasks_.push_back(member.tasks);
      nodes_.push_back(member.allocation->node());
    }
  }

  absl::StatusOr<std::vector<v1::Opening>> Openings() const {
    ASSIGN_OR_RETURN(const v1::Exec common, CommonExec());
    std::vector<v1::Opening> openings;
    for (const StepMember& member : plan_.members) {
      v1::Opening opening;
      opening.set_app_id(member.allocation->app_id());
      opening.set_allocation_id(member.allocation->id());
      v1::Exec& exec = *opening.mutable_exec() = common;
      exec.mutable_step()->set_member(static_cast<int>(openings.size()));
      exec.mutable_step()->set_failure_prefix("srun: error: " + member.allocation->node());
      for (int task = 0; task < member.tasks; ++task)
        *exec.mutable_step()->add_tasks() = TaskOf(openings.size(), task);
      openings.push_back(std::move(opening));
    }
    if (!options_.has("pty")) return openings;
    // Only the first task has the terminal, and nobody would see the others.
    v1::Exec& exec = *openings[0].mutable_exec();
    for (const auto& [name, value] : exec.step().tasks(0).environment())
      (*exec.mutable_environment())[name] = value;
    exec.clear_step();
    exec.set_terminal(true);
    return std::vector{openings[0]};
  }

 private:
  int size() const { return std::reduce(tasks_.begin(), tasks_.end()); }

  bool IsOn(const std::string& option, const char* variable) const {
    const std::string value = options_.get(option, Variable(variable));
    return value != "0" && (options_.has(option) || !value.empty());
  }

  absl::StatusOr<Words> CommandLine() const {
    Words words;
    const std::optional<absl::Duration> limit = ParseTimeLimit(options_.get("time", "0"));
    if (!limit) return BadValue("time");
    if (*limit != absl::InfiniteDuration())
      words = {"timeout", "--foreground", "--kill-after=30",
               absl::StrCat(absl::ToInt64Seconds(*limit))};
    if (!plan_.members[0].gpus.empty())
      words.insert(words.end(), {"/bin/sh", "-c", kPickGpus, "sh"});
    words.insert(words.end(), options_.rest.begin(), options_.rest.end());
    return words;
  }

  absl::StatusOr<v1::Exec> CommonExec() const {
    ASSIGN_OR_RETURN(const Words words, CommandLine());
    ASSIGN_OR_RETURN(const Command here, CommandHere(words, {}));
    v1::Exec exec;
    exec.set_key(StepKeyPrefix(id_) + UniqueKey());
    exec.mutable_arguments()->Assign(words.begin(), words.end());
    exec.set_directory(std::filesystem::path(here.directory) / options_.get("chdir"));
    // From outside the job, the caller has none of its variables.
    exec.set_replaces_environment(Variable("SLURM_JOB_ID") == job_.RawId());
    VariableMap variables = {{"SLURM_STEP_ID", id_},
                             {"SLURM_STEPID", id_},
                             {"SLURM_STEP_NODELIST", CompressNames(nodes_)},
                             {"SLURM_STEP_NUM_NODES", absl::StrCat(nodes_.size())},
                             {"SLURM_NNODES", absl::StrCat(nodes_.size())},
                             {"SLURM_STEP_NUM_TASKS", absl::StrCat(size())},
                             {"SLURM_NTASKS", absl::StrCat(size())},
                             {"SLURM_NPROCS", absl::StrCat(size())},
                             {"SLURM_STEP_TASKS_PER_NODE", CountsText(tasks_)},
                             {"SLURM_TASKS_PER_NODE", CountsText(tasks_)}};
    if (options_.has("cpus-per-task"))
      variables["SLURM_CPUS_PER_TASK"] = options_.get("cpus-per-task");
    variables.merge(ExportedVariables(options_, /*starts_job=*/false));
    variables.emplace("SLURM_JOB_ID", job_.RawId());
    exec.mutable_environment()->insert(variables.begin(), variables.end());
    v1::Step& step = *exec.mutable_step();
    step.set_key(exec.key());
    step.mutable_tasks_by_member()->Assign(tasks_.begin(), tasks_.end());
    step.set_labels(IsOn("label", "SLURM_LABELIO"));
    step.set_all_or_none(IsOn("kill-on-bad-exit", "SLURM_KILL_BAD_EXIT"));
    step.set_umask(here.umask.value_or(0));
    RETURN_IF_ERROR(AddLimits(options_.list("propagate"), step));
    step.set_no_mpi(options_.get("mpi", Variable("SLURM_MPI_TYPE")) == "none");
    step.set_truncates_output(
        options_.get("open-mode", Variable("SLURM_OPEN_MODE") == "a" ? "append" : "") != "append");
    return exec;
  }

  v1::StepTask TaskOf(size_t member, int local) const {
    const int first = std::reduce(tasks_.begin(), tasks_.begin() + static_cast<ptrdiff_t>(member));
    std::vector<int> ranks(tasks_[member]);
    std::iota(ranks.begin(), ranks.end(), first);
    std::vector<int> gpus = plan_.members[member].gpus;
    if (const ptrdiff_t each = plan_.gpus_per_task; each > 0)
      gpus = {gpus.begin() + local * each, gpus.begin() + (local + 1) * each};
    if (plan_.tasks_per_gpu > 0) gpus = {gpus[local / plan_.tasks_per_gpu]};
    v1::StepTask task;
    if (plan_.has_no_gpus) (*task.mutable_environment())["CUDA_VISIBLE_DEVICES"] = "";
    task.mutable_environment()->insert({{"SLURM_PROCID", absl::StrCat(first + local)},
                                        {"SLURM_LOCALID", absl::StrCat(local)},
                                        {"SLURM_NODEID", absl::StrCat(member)},
                                        {"SLURM_GTIDS", absl::StrJoin(ranks, ",")}});
    for (const int place : gpus)
      absl::StrAppend(&(*task.mutable_environment())["FAIRSHARE_GPU_PLACES"],
                      place == gpus[0] ? "" : ",", place + 1);
    const PatternValues values = {{'A', absl::StrCat(job_.app().id())},
                                  {'a', job_.index ? job_.IndexText() : kNoIndex},
                                  {'j', job_.RawId()},
                                  {'J', job_.RawId() + "." + id_},
                                  {'N', nodes_[member]},
                                  {'n', absl::StrCat(member)},
                                  {'t', absl::StrCat(first + local)},
                                  {'s', id_},
                                  {'u', OwnName()},
                                  {'x', job_.app().name()}};
    const auto file = [&](const std::string& given) {
      if (given == "all") return std::string();
      return given == "none" ? "/dev/null" : ExpandPattern(given, values);
    };
    task.set_output(file(options_.get("output")));
    task.set_error(file(options_.get("error", options_.get("output"))));
    return task;
  }

  const Arguments& options_;
  const Job& job_;
  const StepPlan plan_;
  const std::string id_;
  std::vector<int> tasks_;
  Words nodes_;
};

// Returns whether there is any.
absl::StatusOr<bool> OpenInput(const std::string& wish) {
  if (wish == "all" || wish == "0" || wish == "none") return wish != "none";
  const FileHandle file(open(wish.c_str(), O_RDONLY | O_CLOEXEC));
  if (dup2(file.get(), STDIN_FILENO) < 0) return FileError("open", wish);
  return true;
}

absl::StatusOr<int> RunStep(const Signals& signals, Client& client, const Arguments& options,
                            const std::string& id) {
  const std::string failure = "Unable to create step for job " + id;
  const absl::StatusOr<JobChoice> choice = FindJob(client, id);
  if (!choice.ok()) return Within(failure, choice.status());
  const auto running = FindRunning(client, choice->app, choice->indexes);
  if (!running.ok()) return Within(failure, running.status());
  const StepSlots slots(id == Variable("SLURM_JOB_ID") ? Variable(kStepDirectoryVariable) : "");
  absl::StatusOr<StepPlan> plan = PlanStep(options, *running, slots);
  if (!plan.ok()) return Within(failure, plan.status());
  Job job{.record = std::make_shared<const AppRecord>(client, choice->app)};
  if (!choice->indexes.empty()) job.index = choice->indexes[0];
  const StepBuilder step(options, job, *std::move(plan), slots.NextStepId());
  ASSIGN_OR_RETURN(const std::vector<v1::Opening> openings, step.Openings());
  ASSIGN_OR_RETURN(const bool reads_input, OpenInput(options.get("input", "all")));
  return ConverseWithAll(signals, client, openings, reads_input,
                         openings[0].exec().step().all_or_none());
}

// The job has exactly what was asked for, so its one step needs no more than this.
Arguments OfSoleStep(Arguments options) {
  for (const char* const name :
       {"time", "gres", "gpus", "gpus-per-node", "nodelist", "exclude", "nodes"})
    options.given.erase(name);
  return options;
}

}  // namespace

absl::Status Srun(const Words& words) {
  ASSIGN_OR_RETURN(Arguments options, ParseJobOptions(Starter::kSrun, words));
  RETURN_IF_ERROR(CompleteJobOptions(Starter::kSrun, {}, options));
  if (options.rest.empty()) return FailWith("srun: fatal: No command given to execute.");
  if (const std::string cpus = Variable("SRUN_CPUS_PER_TASK"); !cpus.empty())
    options.given.emplace("cpus-per-task", cpus);
  const Signals signals = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  ASSIGN_OR_RETURN(Client client, Connect());
  const std::string id = options.get("jobid", Variable("SLURM_JOB_ID"));
  const auto in_own_job = [&](const v1::App& app) {
    return RunStep(signals, client, OfSoleStep(options), absl::StrCat(app.id()));
  };
  ASSIGN_OR_RETURN(const int status,
                   id.empty()
                       ? WithHeldJob(client, options,
                                     std::filesystem::path(options.rest[0]).filename(), in_own_job)
                       : RunStep(signals, client, options, id));
  return ExitQuietlyWith(status);
}

}  // namespace fairshare::slurm
