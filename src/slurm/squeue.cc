#include <cstring>
#include <iostream>

#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "base/files.h"
#include "slurm/commands.h"
#include "slurm/job_fields.h"

namespace fairshare::slurm {

namespace {

std::string DefaultQueueFormat(const Arguments& arguments) {
  if (arguments.has("start")) return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
  if (arguments.has("long")) return "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
  const std::string wished = Variable("SQUEUE_FORMAT");
  return wished.empty() ? "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R" : wished;
}

// `order` is as "P,-t".
absl::Status SortJobs(const Words& order, std::vector<Job>& jobs) {
  std::vector<std::pair<Words, Job*>> keyed;
  keyed.reserve(jobs.size());
  for (Job& job : jobs) keyed.emplace_back(Words(), &job);
  for (const std::string& key : order) {
    const auto field = std::ranges::find(QueueFields(), key.back(),
                                         [](const Field<Job>& each) { return each.name.letter; });
    if (field == QueueFields().end()) return Invalid("Invalid sort specification: ", key);
    for (auto& [cells, job] : keyed) cells.push_back(field->text(*job));
  }
  std::ranges::stable_sort(keyed, [&](const auto& a, const auto& b) {
    for (size_t key = 0; key < order.size(); ++key) {
      if (a.first[key] != b.first[key])
        return (strverscmp(a.first[key].c_str(), b.first[key].c_str()) < 0) !=
               order[key].starts_with('-');
    }
    return false;
  });
  std::vector<Job> sorted;
  sorted.reserve(jobs.size());
  for (const auto& [cells, job] : keyed) sorted.push_back(std::move(*job));
  jobs = std::move(sorted);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Job>> QueuedJobs(Client& client, const Arguments& arguments) {
  ASSIGN_OR_RETURN(JobFilter filter, JobFilter::From(client, arguments));
  if (filter.states.empty()) filter.states = {"PD", "R", "CG"};
  if (arguments.has("start")) filter.states = {"PD"};
  const JobDetail detail{
      .ended = std::ranges::any_of(
          filter.states,
          [](absl::string_view code) { return code != "PD" && code != "R" && code != "CG"; }),
      .one_by_one = arguments.has("array")};
  const double oldest = UnixSeconds(absl::Now()) - kListedSeconds;
  std::vector<Job> jobs;
  const Words ids = SplitIds({arguments.get("jobs")});
  for (const std::string& id : ids) {
    absl::StatusOr<JobChoice> choice = FindJob(client, id);
    if (absl::IsNotFound(choice.status()) && ids.size() == 1)
      return FailWith("slurm_load_jobs error: Invalid job id specified");
    if (!absl::IsNotFound(choice.status()))
      RETURN_IF_ERROR(choice.ok() ? AddJobs(client, *std::move(choice), detail, jobs)
                                  : choice.status());
  }
  if (ids.empty()) {
    ASSIGN_OR_RETURN(std::vector<v1::App> apps, filter.ListApps(client, !detail.ended));
    jobs.reserve(apps.size());
    for (v1::App& app : apps) {
      if (!app.has_ended() || app.ended() > oldest)
        RETURN_IF_ERROR(AddJobs(client, {std::move(app)}, detail, jobs));
    }
  }
  std::erase_if(jobs, [&](const Job& job) { return !filter.Takes(job); });
  return jobs;
}

}  // namespace

absl::Status Squeue(const Words& words) {
  ASSIGN_OR_RETURN(Arguments arguments, ParseArguments(words, {"A,account|accounts=",
                                                               "a,all",
                                                               "r,array",
                                                               "M,clusters|cluster=",
                                                               "o,format=",
                                                               "O,Format=",
                                                               "hide",
                                                               "j,jobs|job[=",
                                                               "local",
                                                               "l,long",
                                                               "me",
                                                               "n,name|names=",
                                                               "noconvert",
                                                               "h,noheader",
                                                               "w,nodelist|nodes=",
                                                               "p,partition|partitions=",
                                                               "q,qos=",
                                                               "S,sort=",
                                                               "start",
                                                               "t,states=",
                                                               "u,user|users=",
                                                               "v,verbose"}));
  if (!arguments.rest.empty()) arguments.given["jobs"] = absl::StrJoin(arguments.rest, ",");
  if (const std::string wished = Variable("SQUEUE_FORMAT2");
      !wished.empty() && !arguments.has("format"))
    arguments.given.emplace("Format", wished);
  ASSIGN_OR_RETURN(Layout layout,
                   LayoutFor(QueueFields(), arguments, DefaultQueueFormat(arguments)));
  ASSIGN_OR_RETURN(Client client, Connect());
  ASSIGN_OR_RETURN(std::vector<Job> jobs, QueuedJobs(client, arguments));
  RETURN_IF_ERROR(
      SortJobs(arguments.has("sort") ? arguments.list("sort") : Words{"P", "t", "-Q"}, jobs));
  if (arguments.has("long") && !arguments.has("noheader"))
    std::cout << absl::FormatTime("%a %b %d %H:%M:%S %Y\n", absl::Now(), absl::LocalTimeZone());
  layout.Print(QueueFields(), jobs, !arguments.has("noheader"));
  return absl::OkStatus();
}

}  // namespace fairshare::slurm
