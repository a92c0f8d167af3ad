#include "slurm/job_environment.h"

#include <unistd.h>

#include <filesystem>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/address.h"
#include "base/output_pattern.h"
#include "client/command_here.h"
#include "re2/re2.h"
#include "slurm/job_options.h"
#include "slurm/jobs.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

void AddArrayVariables(const std::vector<int64_t>& indexes, VariableMap& variables) {
  const int64_t step = indexes.size() > 1 ? indexes[1] - indexes[0] : 1;
  const bool is_even = indexes.back() - indexes.front() == step * (std::ssize(indexes) - 1);
  variables.insert({{"SLURM_ARRAY_JOB_ID", "%j"},
                    {"SLURM_ARRAY_TASK_ID", "%i"},
                    {"SLURM_ARRAY_TASK_COUNT", absl::StrCat(indexes.size())},
                    {"SLURM_ARRAY_TASK_MIN", absl::StrCat(indexes.front())},
                    {"SLURM_ARRAY_TASK_MAX", absl::StrCat(indexes.back())},
                    {"SLURM_ARRAY_TASK_STEP", absl::StrCat(is_even ? step : 1)}});
}

}  // namespace

std::string Literal(const std::string& text) { return absl::StrReplaceAll(text, {{"%", "%%"}}); }

VariableMap ExportedVariables(const Arguments& options, bool starts_job) {
  VariableMap all = EnvironmentToSend();
  all.erase(kStepDirectoryVariable);
  // Those of the job that submits would mislead the new one.
  if (starts_job && all.contains("SLURM_JOB_ID"))
    std::erase_if(all, [](const auto& variable) { return variable.first.starts_with("SLURM_"); });
  const Words listed = options.quoted_list("export");
  const auto is_all = [](const std::string& item) { return absl::EqualsIgnoreCase(item, "ALL"); };
  VariableMap exported = all;
  if (!listed.empty() && std::ranges::none_of(listed, is_all)) {
    // A login would have set these.
    std::erase_if(exported, [&](const auto& variable) {
      return !variable.first.starts_with("SLURM_") && !(variable.first == "PATH" && starts_job) &&
             std::ranges::count(listed, variable.first) == 0;
    });
  }
  for (const std::string& item : listed) {
    if (const size_t sign = item.find('='); sign != std::string::npos)
      exported[item.substr(0, sign)] = item.substr(sign + 1);
  }
  return exported;
}

VariableMap JobVariables(const Arguments& options, const JobShape& shape,
                         const std::vector<int64_t>& indexes) {
  const auto cpus = static_cast<int>(shape.resources.at("cpu"));
  const std::string id = indexes.empty() ? "%j" : absl::StrCat("%j%", kIndexDigits, "i");
  const bool counts_tasks =
      options.has("ntasks") || options.has("ntasks-per-node") || options.has("ntasks-per-gpu");
  const std::string tasks =
      counts_tasks ? absl::StrCat(std::reduce(shape.tasks.begin(), shape.tasks.end())) : "";
  const int cpus_per_task = NumberOf(options, "cpus-per-task").value_or(std::nullopt).value_or(1);
  const int gpus = GpusIn(shape.resources);
  std::error_code ignored;
  VariableMap variables = {
      {"SLURM_JOB_ID", id},
      {"SLURM_JOBID", id},
      {"SLURM_JOB_NAME", "%x"},
      {"SLURM_JOB_USER", Literal(OwnName())},
      {"SLURM_JOB_UID", absl::StrCat(geteuid())},
      {"SLURM_JOB_GID", absl::StrCat(getegid())},
      {"SLURM_JOB_ACCOUNT", Literal(AccountOf(options.get("account")))},
      {"SLURM_JOB_PARTITION", Literal(shape.partition)},
      {"SLURM_JOB_QOS", "normal"},
      {"SLURM_CLUSTER_NAME", kClusterName},
      {"SLURM_SUBMIT_HOST", Literal(HostName())},
      {"SLURM_SUBMIT_DIR", Literal(std::filesystem::current_path(ignored))},
      {"SLURM_JOB_NODELIST", "%L"},
      {"SLURM_NODELIST", "%L"},
      {"SLURMD_NODENAME", "%N"},
      {"SLURM_JOB_NUM_NODES", absl::StrCat(shape.nodes())},
      {"SLURM_NNODES", absl::StrCat(shape.nodes())},
      {"SLURM_NTASKS", tasks},
      {"SLURM_NPROCS", tasks},
      {"SLURM_TASKS_PER_NODE",
       CountsText(counts_tasks ? shape.tasks
                               : std::vector<int>(shape.nodes(), cpus / cpus_per_task))},
      {"SLURM_CPUS_ON_NODE", absl::StrCat(cpus)},
      {"SLURM_JOB_CPUS_PER_NODE", CountsText(std::vector<int>(shape.nodes(), cpus))},
      {"SLURM_GPUS_ON_NODE", gpus > 0 ? absl::StrCat(gpus) : ""},
      {"SLURM_JOB_GPUS", "%g"},
      {"SLURM_RESTART_COUNT", "%r"},
      {"SLURM_PROCID", "0"},
      {"SLURM_LOCALID", "0"},
      {"SLURM_NODEID", "0"},
      {"SLURM_GTIDS", "0"}};
  for (const std::string name : {"cpus-per-task", "cpus-per-gpu", "ntasks-per-node",
                                 "ntasks-per-gpu", "gpus", "gpus-per-node", "gpus-per-task"})
    variables["SLURM_" + absl::StrReplaceAll(absl::AsciiStrToUpper(name), {{"-", "_"}})] =
        Literal(options.get(name));
  for (const auto& [name, variable] : {std::pair("mem", "SLURM_MEM_PER_NODE"),
                                       {"mem-per-cpu", "SLURM_MEM_PER_CPU"},
                                       {"mem-per-gpu", "SLURM_MEM_PER_GPU"}}) {
    if (const std::optional<double> size = ParseSize(options.get(name)))
      variables[variable] = absl::StrCat(std::llround(*size / kMebibyte));
  }
  if (options.get("open-mode") == "append") variables["SLURM_OPEN_MODE"] = "a";
  std::erase_if(variables, [](const auto& variable) { return variable.second.empty(); });
  if (!indexes.empty()) AddArrayVariables(indexes, variables);
  return variables;
}

std::string FilePattern(const std::string& given, const std::map<char, std::string>& own) {
  static const RE2 kPiece(R"((?s)([^%]*)%(\d{0,2})(.))");
  if (absl::StrContains(given, '\\')) return Literal(absl::StrReplaceAll(given, {{"\\", ""}}));
  std::string pattern;
  re2::StringPiece rest = given;
  std::string before;
  std::string width;
  for (char letter = 0; RE2::Consume(&rest, kPiece, &before, &width, &letter);) {
    const auto known = own.find(letter);
    std::string piece = letter == '%' ? "%%" : absl::StrCat("%%", width, std::string(1, letter));
    if (known != own.end()) {
      const std::string& value = known->second;
      piece = value.starts_with('%') ? absl::StrCat("%", width, value.substr(1))
                                     : Literal(ExpandPattern("%" + width + "v", {{'v', value}}));
    }
    absl::StrAppend(&pattern, before, piece);
  }
  return pattern + Literal(std::string(rest));
}

}  // namespace fairshare::slurm
