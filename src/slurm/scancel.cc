#include <unistd.h>

#include <array>
#include <csignal>
#include <ranges>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/signals.h"
#include "client/conversation.h"
#include "client/lookup.h"
#include "fairshare/v1/app_service.pb.h"
#include "re2/re2.h"
#include "slurm/commands.h"
#include "slurm/jobs.h"

namespace fairshare::slurm {

namespace {

absl::Status SignalJob(Client& client, const JobChoice& choice, const v1::Signal& signal) {
  ASSIGN_OR_RETURN(const std::vector<v1::Allocation> running,
                   FindRunning(client, choice.app, choice.indexes));
  absl::Status status;
  for (const v1::Allocation& allocation : running)
    status.Update(SendSignal(client, allocation, signal));
  return status;
}

absl::Status CancelJob(Client& client, const JobChoice& choice) {
  if (choice.indexes.empty()) {
    v1::CancelAppRequest request;
    request.set_app_id(choice.app.id());
    return client.Call<v1::CancelAppResponse>(request).status();
  }
  v1::CancelIndexesRequest request;
  request.set_app_id(choice.app.id());
  request.mutable_indexes()->Assign(choice.indexes.begin(), choice.indexes.end());
  return client.Call<v1::CancelIndexesResponse>(request).status();
}

// Nothing if the filter takes none of it.
absl::StatusOr<std::optional<JobChoice>> Narrowed(Client& client, JobChoice choice,
                                                  const JobFilter& filter) {
  std::vector<Job> jobs;
  RETURN_IF_ERROR(AddJobs(client, choice, {.one_by_one = true}, jobs));
  const size_t left_out =
      std::erase_if(jobs, [&](const Job& job) { return job.end || !filter.Takes(job); });
  if (jobs.empty()) return std::nullopt;
  if (left_out == 0) return choice;
  choice.indexes.clear();
  for (const Job& job : jobs) choice.indexes.push_back(job.index.value_or(0));
  std::ranges::sort(choice.indexes);
  return choice;
}

absl::StatusOr<v1::Signal> SignalOf(const Arguments& arguments) {
  v1::Signal signal;
  ASSIGN_OR_RETURN(const int number, ParseSignal(arguments.get("signal", "KILL")));
  signal.set_number(number == SIGKILL ? 0 : number);
  signal.set_to_command(arguments.has("batch") || arguments.has("full"));
  signal.set_to_steps(!arguments.has("batch"));
  signal.set_to_descendants(arguments.has("full") && !arguments.has("batch"));
  return signal;
}

v1::Signal ForStep(const v1::Signal& given, const std::string& step) {
  v1::Signal signal;
  signal.set_number(given.number() == 0 ? SIGKILL : given.number());
  signal.set_to_steps(true);
  signal.set_key_prefix(StepKeyPrefix(step));
  return signal;
}

}  // namespace

absl::Status Scancel(const Words& words) {
  ASSIGN_OR_RETURN(
      Arguments arguments,
      ParseArguments(words, {"A,account=", "b,batch", "M,clusters|cluster=", "ctld", "f,full",
                             "H,hurry", "me", "n,name|jobname=", "w,nodelist=", "p,partition=",
                             "Q,quiet", "s,signal=", "t,states|state=", "u,user=", "v,verbose"}));
  const Words ids = SplitIds(arguments.rest);
  const auto has = [&](const char* name) { return arguments.has(name); };
  // From a variable that is unset, it would choose every job.
  for (const char* const name : {"account", "name", "nodelist", "partition", "states", "user"}) {
    if (has(name) && arguments.list(name).empty()) return Invalid("--", name, " is empty");
  }
  if (ids.empty() && !arguments.rest.empty()) return Invalid("Invalid job id");
  if (ids.empty() &&
      std::ranges::none_of(
          std::array{"account", "me", "name", "nodelist", "partition", "states", "user"}, has))
    return Invalid("No job identification provided");
  if (ids.empty() && !has("user") && geteuid() != 0) arguments.given["me"];
  ASSIGN_OR_RETURN(const v1::Signal signal, SignalOf(arguments));
  ASSIGN_OR_RETURN(Client client, Connect());
  ASSIGN_OR_RETURN(const JobFilter filter, JobFilter::From(client, arguments));
  const auto act = [&](JobChoice whole) -> absl::Status {
    ASSIGN_OR_RETURN(const std::optional<JobChoice> choice,
                     Narrowed(client, std::move(whole), filter));
    if (!choice) return absl::OkStatus();
    return Within(
        absl::StrCat("Kill job error on job id ", choice->app.id()),
        signal.number() == 0 ? CancelJob(client, *choice) : SignalJob(client, *choice, signal));
  };
  absl::Status status = ForEachNamed(ids, [&](const std::string& id) {
    std::string job = id;
    std::string step;
    RE2::FullMatch(id, R"((.+)\.(\d+))", &job, &step);
    const absl::StatusOr<JobChoice> choice = FindJob(client, job);
    if (absl::IsNotFound(choice.status())) return absl::OkStatus();
    if (!choice.ok()) return choice.status();
    return step.empty() ? act(*choice) : SignalJob(client, *choice, ForStep(signal, step));
  });
  if (!ids.empty()) return status;
  std::vector<v1::App> apps;
  RETURN_IF_ERROR(filter.ForEachApp(client, /*only_live=*/true, [&](v1::App app) {
    apps.push_back(std::move(app));
    return absl::OkStatus();
  }));
  // The newest first, so that cancelling one does not start another that waits for it.
  for (v1::App& app : std::views::reverse(apps)) status.Update(act({std::move(app)}));
  return status;
}

}  // namespace fairshare::slurm
