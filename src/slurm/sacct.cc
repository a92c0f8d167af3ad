#include <unistd.h>

#include <iostream>

#include "base/duration.h"
#include "base/files.h"
#include "fairshare/v1/usage_service.pb.h"
#include "slurm/commands.h"
#include "slurm/job_fields.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

struct Period {
  double since = 0;
  double until = std::numeric_limits<double>::infinity();
};

absl::StatusOr<Period> PeriodOf(const Arguments& arguments) {
  Period period;
  for (const auto& [name, target] :
       {std::pair("starttime", &period.since), std::pair("endtime", &period.until)}) {
    if (!arguments.has(name) && (target == &period.until || arguments.has("jobs"))) continue;
    const std::optional<absl::Time> time =
        ParseMoment(arguments.get(name, "today"), /*ahead=*/false);
    if (!time) return Invalid("Invalid time specification: ", arguments.get(name));
    *target = UnixSeconds(*time);
  }
  return period;
}

// Those that are live come first, so that none can end unseen between the two questions.
absl::StatusOr<std::vector<JobChoice>> AppsSince(Client& client, const JobFilter& filter,
                                                 double since) {
  std::map<uint64_t, v1::App> by_id;
  RETURN_IF_ERROR(filter.ForEachApp(client, /*only_live=*/false, [&](v1::App app) {
    if (!app.has_ended() || app.ended() >= since) by_id[app.id()].Swap(&app);
    return absl::OkStatus();
  }));
  for (const std::string& user : filter.users.empty() ? Words{""} : filter.users) {
    v1::ListHistoryRequest request;
    request.set_user(user);
    request.set_since(since);
    if (filter.names.size() == 1) request.set_name(filter.names[0]);
    ASSIGN_OR_RETURN(auto history, client.List<v1::ListHistoryResponse>(request));
    for (v1::App& app : *history.mutable_apps()) by_id[app.id()].Swap(&app);
  }
  std::vector<JobChoice> choices;
  choices.reserve(by_id.size());
  for (auto& [id, app] : by_id) choices.push_back({std::move(app)});
  return choices;
}

absl::StatusOr<std::vector<JobChoice>> NamedApps(Client& client, const Words& ids) {
  std::vector<JobChoice> choices;
  for (const std::string& id : std::set<std::string>(ids.begin(), ids.end())) {
    const absl::StatusOr<JobChoice> choice = FindJob(client, id);
    if (choice.ok()) choices.push_back(*choice);
    if (!absl::IsNotFound(choice.status())) RETURN_IF_ERROR(choice.status());
  }
  std::ranges::stable_sort(choices, {}, [](const JobChoice& choice) { return choice.app.id(); });
  return choices;
}

std::string AccountingFormat(const Arguments& arguments) {
  const std::string wished = Variable("SACCT_FORMAT");
  if (arguments.has("format") || (!wished.empty() && !arguments.has("brief")))
    return arguments.get("format", wished);
  if (arguments.has("long"))
    return "JobID,JobIDRaw,JobName,Partition,MaxRSS,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,"
           "ReqMem,ReqTRES,AllocTRES";
  return arguments.has("brief") ? "JobID,State,ExitCode"
                                : "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
}

}  // namespace

absl::Status Sacct(const Words& words) {
  ASSIGN_OR_RETURN(Arguments arguments, ParseArguments(words, {"A,account|accounts+=",
                                                               "L,allclusters",
                                                               "X,allocations",
                                                               "a,allusers",
                                                               "array",
                                                               "b,brief",
                                                               "M,clusters|cluster=",
                                                               "delimiter=",
                                                               "D,duplicates",
                                                               "E,endtime=",
                                                               "o,format|fields+=",
                                                               "e,helpformat",
                                                               "j,jobs+=",
                                                               "local",
                                                               "l,long",
                                                               "name+=",
                                                               "noconvert",
                                                               "N,nodelist=",
                                                               "n,noheader",
                                                               "p,parsable",
                                                               "P,parsable2",
                                                               "r,partition+=",
                                                               "q,qos=",
                                                               "S,starttime=",
                                                               "T,truncate",
                                                               "s,states|state+=",
                                                               "u,user|uid+=",
                                                               "units=",
                                                               "v,verbose"}));
  if (arguments.has("helpformat")) {
    for (const FieldName& name : NamesOf(AccountingFields())) std::cout << name.names << '\n';
    return absl::OkStatus();
  }
  if (!arguments.rest.empty()) return Invalid("Unknown arguments: ", arguments.rest[0]);
  if (!arguments.has("user") && !arguments.has("allusers") && !arguments.has("jobs") &&
      geteuid() != 0)
    arguments.given["me"];
  ASSIGN_OR_RETURN(const Period period, PeriodOf(arguments));
  ASSIGN_OR_RETURN(Client client, Connect());
  ASSIGN_OR_RETURN(const JobFilter filter, JobFilter::From(client, arguments));
  const Words ids = SplitIds({arguments.get("jobs")});
  ASSIGN_OR_RETURN(std::vector<JobChoice> choices, arguments.has("jobs")
                                                       ? NamedApps(client, ids)
                                                       : AppsSince(client, filter, period.since));
  std::vector<Job> jobs;
  for (JobChoice& choice : choices)
    RETURN_IF_ERROR(AddJobs(client, std::move(choice),
                            {.ended = true, .one_by_one = arguments.has("array")}, jobs));
  std::vector<Job> rows;
  const bool only_steps = !ids.empty() && std::ranges::all_of(ids, [](const std::string& id) {
    return id.ends_with(".batch");
  });
  for (Job& job : jobs) {
    if (!filter.Takes(job) || job.app().submitted() > period.until ||
        job.end.value_or(period.since) < period.since)
      continue;
    if (arguments.has("truncate") && job.start) {
      job.start = std::clamp(*job.start, period.since, std::max(period.since, period.until));
      if (job.end.value_or(UnixSeconds(absl::Now())) > period.until) job.end = period.until;
    }
    if (!only_steps) rows.push_back(job);
    if (job.start && !arguments.has("allocations")) rows.emplace_back(job).is_batch_step = true;
  }
  return PrintAccounting(AccountingFields(), rows, AccountingFormat(arguments), arguments);
}

}  // namespace fairshare::slurm
