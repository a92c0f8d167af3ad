#include <filesystem>
#include <iostream>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/output_pattern.h"
#include "client/exit_status.h"
#include "client/follow.h"
#include "re2/re2.h"
#include "slurm/batch_script.h"
#include "slurm/commands.h"
#include "slurm/job_environment.h"
#include "slurm/job_options.h"
#include "slurm/job_request.h"
#include "slurm/jobs.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

void AddFiles(const Arguments& options, JobRequest& job) {
  const bool is_array = !job.indexes.empty();
  v1::Command& command = *job.request().mutable_command();
  const std::string id = command.environment_patterns().at("SLURM_JOB_ID");
  const std::map<char, std::string> letters = {{'A', "%j"},      {'a', is_array ? "%i" : kNoIndex},
                                               {'j', id},        {'J', id},
                                               {'N', "%N"},      {'n', "0"},
                                               {'t', "0"},       {'s', "batch"},
                                               {'u', OwnName()}, {'x', "%x"}};
  // An index of no width tells the daemon that one file for all is meant.
  const auto pattern = [&](const std::string& given) {
    return FilePattern(given, letters) + (job.request().count() > 1 ? "%0i" : "");
  };
  const std::string output = options.get("output", is_array ? "slurm-%A_%a.out" : "slurm-%j.out");
  command.set_output(pattern(output == "none" ? "/dev/null" : output));
  if (options.get("error", output) != output)
    command.set_error(pattern(options.get("error") == "none" ? "/dev/null" : options.get("error")));
  command.set_stop_note(absl::StrCat("slurmstepd: error: *** JOB ", id, " ON %N CANCELLED"));
  command.set_truncates_output(options.get("open-mode") != "append");
  if (options.get("input", "none") == "none") return;
  (*command.mutable_environment_patterns())["SLURM_STDIN_FILE"] = pattern(options.get("input"));
  command.set_script(WithInputFromFile(command.script()));
}

// As patterns.
std::set<std::string> MissingFolders(const v1::Command& command) {
  std::set<std::string> missing;
  for (const std::string& file : {command.output(), command.error()}) {
    const std::string folder =
        (std::filesystem::path(Literal(command.directory())) / file).parent_path();
    if (std::filesystem::path(file).has_parent_path() && !Exists(folder) &&
        !HasPlaceholder(folder, 'N'))
      missing.insert(folder);
  }
  return missing;
}

// Some clients make the folder of the output only once they have the job's id, and by then it could
// have started.
absl::StatusOr<v1::App> SubmitWithFolders(Client& client, JobRequest job) {
  const std::set<std::string> missing = MissingFolders(job.request().command());
  v1::UpdateAppRequest release;
  release.set_held(job.submission.held());
  job.submission.set_held(release.held() || !missing.empty());
  ASSIGN_OR_RETURN(v1::App app, SubmitJob(client, job));
  if (missing.empty()) return app;
  v1::Allocation allocation;
  allocation.set_app_id(app.id());
  for (const int64_t index : job.indexes.empty() ? std::vector<int64_t>{0} : job.indexes) {
    allocation.set_index(index);
    // If one cannot be made, the job fails and says so.
    for (std::error_code ignored; const std::string& folder : missing)
      std::filesystem::create_directories(
          ExpandPattern(folder, PatternValuesOf(allocation, app.name(), app.user())), ignored);
  }
  release.set_app_id(app.id());
  if (!app.has_ended()) RETURN_IF_ERROR(client.Call<v1::UpdateAppResponse>(release).status());
  return app;
}

absl::Status AwaitJob(Client& client, uint64_t id) {
  std::cout.flush();
  int worst = 0;
  ASSIGN_OR_RETURN(
      const v1::App app, FollowApp(client, id, 0, [&](const v1::Allocation& allocation) {
        if (allocation.end_reason() == v1::END_REASON_FAILED)
          worst = std::max(worst, allocation.signal() != 0 ? 1 : allocation.exit_code());
      }));
  return ExitQuietlyWith(HasSucceeded(app) ? 0 : std::max(worst, 1));
}

absl::StatusOr<Arguments> OptionsOfLines(const std::string& script) {
  ASSIGN_OR_RETURN(const Words words, DirectiveWords(script));
  ASSIGN_OR_RETURN(Arguments lines, ParseJobOptions(Starter::kSbatch, words));
  if (lines.rest.empty()) return lines;
  return FailWith("sbatch: error: Invalid directive found in batch script: " + lines.rest[0],
                  kBadOption);
}

absl::Status Refusal(const absl::Status& status) {
  const bool is_about_option = absl::StartsWith(status.message(), "Invalid numeric") ||
                               absl::StartsWith(status.message(), "--");
  return QuietStatusOf(status) || absl::IsUnavailable(status) || is_about_option
             ? status
             : Within("Batch job submission failed", status);
}

}  // namespace

absl::Status Sbatch(const Words& words) {
  ASSIGN_OR_RETURN(Arguments options, ParseJobOptions(Starter::kSbatch, words));
  const bool wraps = options.has("wrap");
  if (wraps && !options.rest.empty())
    return Invalid("Script arguments not permitted with --wrap option");
  const std::string path = options.rest.empty() ? "" : options.rest[0];
  ASSIGN_OR_RETURN(const std::string script,
                   wraps ? "#!/bin/sh\n" + options.get("wrap") + "\n" : ReadBatchScript(path));
  ASSIGN_OR_RETURN(const Arguments lines, wraps ? Arguments() : OptionsOfLines(script));
  RETURN_IF_ERROR(CompleteJobOptions(Starter::kSbatch, lines, options));
  if (!wraps && lines.given.empty() && !options.has("ignore-pbs") &&
      RE2::PartialMatch(script, R"((?m)^#(PBS|BSUB)\s+-)"))
    return Invalid(
        "#PBS and #BSUB lines are not supported by fairshare; write them as #SBATCH, or pass "
        "--ignore-pbs");
  if (!absl::EqualsIgnoreCase(options.get("propagate", "NONE"), "NONE"))
    return Invalid("--propagate is not supported by fairshare's sbatch; call ulimit in the script");
  const char* const unnamed = wraps ? "wrap" : "sbatch";
  const std::string name = path.empty() ? unnamed : std::filesystem::path(path).filename().string();

  ASSIGN_OR_RETURN(Client client, Connect());
  absl::StatusOr<JobRequest> job =
      RequestFor(client, options, name, path.empty() ? Words{name} : options.rest);
  if (!job.ok()) return Refusal(job.status());
  job->request().mutable_command()->set_script(script);
  AddFiles(options, *job);
  if (options.has("test-only")) {
    SayItWouldRun(*job);
    return absl::OkStatus();
  }
  const absl::StatusOr<v1::App> app = SubmitWithFolders(client, *std::move(job));
  if (!app.ok()) return Refusal(app.status());
  if (!options.has("quiet") || options.has("parsable"))
    std::cout << (options.has("parsable") ? "" : "Submitted batch job ") << app->id() << '\n';
  return options.has("wait") ? AwaitJob(client, app->id()) : absl::OkStatus();
}

}  // namespace fairshare::slurm
