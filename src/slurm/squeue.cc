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

struct SortKey {
  const Field<Job>* field = nullptr;
  bool descends = false;
};

// From words such as "P" and "-t".
absl::StatusOr<std::vector<SortKey>> SortKeysOf(const Words& words) {
  std::vector<SortKey> keys;
  for (const std::string& word : words) {
    const auto field = std::ranges::find(QueueFields(), word.back(),
                                         [](const Field<Job>& each) { return each.name.letter; });
    if (field == QueueFields().end()) return Invalid("Invalid sort specification: ", word);
    keys.push_back({&*field, word.starts_with('-')});
  }
  return keys;
}

// All that is kept of a job, as a long queue's apps would take far more memory.
struct QueueLine {
  Words keys;
  Words cells;
};

std::vector<Words> InOrder(const std::vector<SortKey>& order, std::vector<QueueLine> lines) {
  std::ranges::stable_sort(lines, [&](const QueueLine& a, const QueueLine& b) {
    for (size_t key = 0; key < order.size(); ++key) {
      if (a.keys[key] != b.keys[key])
        return (strverscmp(a.keys[key].c_str(), b.keys[key].c_str()) < 0) != order[key].descends;
    }
    return false;
  });
  std::vector<Words> sorted;
  sorted.reserve(lines.size());
  for (QueueLine& line : lines) sorted.push_back(std::move(line.cells));
  return sorted;
}

absl::Status ForEachQueued(Client& client, const Arguments& arguments,
                           absl::FunctionRef<void(const Job&)> take) {
  ASSIGN_OR_RETURN(JobFilter filter, JobFilter::From(client, arguments));
  if (filter.states.empty()) filter.states = {"PD", "R", "CG"};
  if (arguments.has("start")) filter.states = {"PD"};
  const JobDetail detail{
      .ended = std::ranges::any_of(
          filter.states,
          [](absl::string_view code) { return code != "PD" && code != "R" && code != "CG"; }),
      .one_by_one = arguments.has("array")};
  const double oldest = UnixSeconds(absl::Now()) - kListedSeconds;
  const auto add = [&](JobChoice choice) {
    std::vector<Job> jobs;
    absl::Status status = AddJobs(client, std::move(choice), detail, jobs);
    for (const Job& job : jobs) {
      if (filter.Takes(job)) take(job);
    }
    return status;
  };
  const Words ids = SplitIds({arguments.get("jobs")});
  for (const std::string& id : ids) {
    absl::StatusOr<JobChoice> choice = FindJob(client, id);
    if (absl::IsNotFound(choice.status()) && ids.size() == 1)
      return FailWith("slurm_load_jobs error: Invalid job id specified");
    if (!absl::IsNotFound(choice.status()))
      RETURN_IF_ERROR(choice.ok() ? add(*std::move(choice)) : choice.status());
  }
  if (!ids.empty()) return absl::OkStatus();
  return filter.ForEachApp(client, !detail.ended, [&](v1::App app) {
    return !app.has_ended() || app.ended() > oldest ? add({std::move(app)}) : absl::OkStatus();
  });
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
  ASSIGN_OR_RETURN(
      const std::vector<SortKey> order,
      SortKeysOf(arguments.has("sort") ? arguments.list("sort") : Words{"P", "t", "-Q"}));
  ASSIGN_OR_RETURN(Client client, Connect());
  std::vector<QueueLine> lines;
  RETURN_IF_ERROR(ForEachQueued(client, arguments, [&](const Job& job) {
    QueueLine& line = lines.emplace_back(QueueLine{.cells = layout.CellsOf(QueueFields(), job)});
    line.keys.reserve(order.size());
    for (const SortKey& key : order) line.keys.push_back(key.field->text(job));
  }));
  if (arguments.has("long") && !arguments.has("noheader"))
    std::cout << absl::FormatTime("%a %b %d %H:%M:%S %Y\n", absl::Now(), absl::LocalTimeZone());
  layout.Print(InOrder(order, std::move(lines)), !arguments.has("noheader"));
  return absl::OkStatus();
}

}  // namespace fairshare::slurm
