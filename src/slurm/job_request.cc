#include "slurm/job_request.h"

#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/duration.h"
#include "base/signals.h"
#include "base/text.h"
#include "client/command_here.h"
#include "re2/re2.h"
#include "slurm/job_environment.h"
#include "slurm/job_options.h"
#include "slurm/jobs.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

constexpr const char* kDependencyProblem = "Job dependency problem";

// "afterok:7:8_1"
absl::Status AddDependency(Client& client, const std::string& text,
                           v1::SubmitAppRequest& submission) {
  const std::map<std::string, v1::Condition> conditions = {{"afterok", v1::CONDITION_UNSPECIFIED},
                                                           {"aftercorr", v1::CONDITION_UNSPECIFIED},
                                                           {"afterany", v1::CONDITION_ANY},
                                                           {"afternotok", v1::CONDITION_FAILURE},
                                                           {"after", v1::CONDITION_START}};
  if (text == "singleton") {
    submission.set_singleton(true);
    return absl::OkStatus();
  }
  if (text.find_first_of("?+") != std::string::npos)
    return Invalid(R"(--dependency with "?" or "+" is not supported by fairshare)");
  const Words parts = absl::StrSplit(absl::ascii_isdigit(text[0]) ? "afterany:" + text : text, ':');
  if (!conditions.contains(parts[0]) || parts.size() < 2) return Invalid(kDependencyProblem);
  for (const std::string& id : Words(parts.begin() + 1, parts.end())) {
    const absl::StatusOr<JobChoice> other = FindJob(client, id);
    if (!other.ok())
      return absl::IsUnavailable(other.status()) ? other.status() : Invalid(kDependencyProblem);
    for (size_t at = 0; at < std::max<size_t>(1, other->indexes.size()); ++at) {
      v1::Dependency& on = *submission.add_after();
      on.set_app_id(other->app.id());
      on.set_condition(conditions.at(parts[0]));
      on.set_by_index(parts[0] == "aftercorr");
      if (!other->indexes.empty()) on.set_index(other->indexes[at]);
    }
  }
  return absl::OkStatus();
}

absl::Status AddArray(const std::string& text, JobRequest& job) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('%', 1));
  job.indexes =
      ParseIndexList(std::string(absl::StripSuffix(absl::StripPrefix(parts.first, "["), "]")))
          .value_or(std::vector<int64_t>());
  int64_t most = 0;
  if (job.indexes.empty() || (!parts.second.empty() && !absl::SimpleAtoi(parts.second, &most)))
    return Invalid("Invalid job array specification");
  if (job.shape.nodes() > 1)
    return Invalid("--array with several nodes for each job is not supported by fairshare");
  job.request().set_count(std::ssize(job.indexes));
  job.request().set_max_parallel(most);
  if (job.indexes.back() >= std::ssize(job.indexes))
    job.request().mutable_indexes()->Assign(job.indexes.begin(), job.indexes.end());
  return absl::OkStatus();
}

// "B:USR1@90"
absl::Status AddWarning(const std::string& text, v1::Command& command) {
  static const RE2 kWarning(R"((?:R?(B?)R?:)?(\w+)(?:@(\d{1,5}))?)");
  std::string batch;
  std::string name;
  std::string seconds;
  const absl::StatusOr<int> signal =
      ParseSignal(RE2::FullMatch(text, kWarning, &batch, &name, &seconds) ? name : "");
  if (!signal.ok()) return BadValue("signal");
  command.mutable_warning()->set_signal(*signal);
  command.mutable_warning()->set_seconds_before(seconds.empty() ? 60 : std::stod(seconds));
  command.mutable_warning()->set_to_steps(batch.empty());
  return absl::OkStatus();
}

absl::Status AddTimes(const Arguments& options, JobRequest& job) {
  const std::optional<absl::Duration> limit = ParseTimeLimit(options.get("time", "0"));
  if (!limit) return BadValue("time");
  if (*limit != absl::InfiniteDuration())
    job.request().set_time_limit_seconds(absl::ToDoubleSeconds(*limit));
  if (!options.has("begin")) return absl::OkStatus();
  const std::optional<absl::Time> begin = ParseMoment(options.get("begin"), /*ahead=*/true);
  if (!begin) return BadValue("begin");
  job.submission.set_begin(UnixSeconds(*begin));
  return absl::OkStatus();
}

absl::Status AddReservation(Client& client, const std::string& name, v1::Request& request) {
  ASSIGN_OR_RETURN(const auto list,
                   client.Call<v1::ListBookingsResponse>(v1::ListBookingsRequest()));
  const auto booking = std::ranges::find(list.bookings(), name, &v1::Booking::name);
  if (booking == list.bookings().end()) return Invalid("Requested reservation is invalid");
  request.mutable_selector()->insert(booking->selector().begin(), booking->selector().end());
  return absl::OkStatus();
}

void AddLabels(const Arguments& options, JobRequest& job) {
  VariableMap labels = {{"partition", job.shape.partition}};
  for (const char* const name : {"array", "comment", "constraint", "cpus-per-task", "exclude",
                                 "nodelist", "ntasks", "reservation", "wckey"})
    labels[name] = options.get(name);
  if (const std::optional<double> size = ParseSize(options.get("mem-per-cpu")))
    labels["mem-per-cpu"] = SizeText(*size);
  for (auto& [name, value] : labels) {
    value = Printable(value);
    // They are only for show, so the start of a long one will do.
    while (!value.empty() && !CheckName("", value).ok())
      value.resize(std::min(value.size() - 1, limits::kNameBytes));
    if (!value.empty()) (*job.submission.mutable_labels())[kLabelPrefix + name] = value;
  }
}

// It also gives the job's variables what the daemon would choose.
absl::Status ChooseQueue(Client& client, Arguments& options, v1::SubmitAppRequest& submission) {
  if (!options.get("account").empty()) {
    ASSIGN_OR_RETURN(*submission.mutable_queue(), QueueOf(client, options.get("account")));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto caller, client.Call<v1::GetCallerResponse>(v1::GetCallerRequest()));
  options.given["account"] = caller.default_queue();
  return absl::OkStatus();
}

absl::Status AddCommand(const Arguments& options, Command here, JobRequest& job) {
  if (options.has("chdir"))
    here.directory =
        (std::filesystem::path(here.directory) / options.get("chdir")).lexically_normal();
  here.environment_patterns = JobVariables(options, job.shape, job.indexes);
  here.first_only = job.shape.nodes() > 1;
  here.image = options.get("container");
  v1::Request whole;
  ToProto(RequestSpec{.resources = job.shape.resources,
                      .selector = job.shape.selector,
                      .command = std::make_shared<const Command>(std::move(here))},
          whole);
  whole.clear_count();
  job.request().MergeFrom(whole);
  return options.has("signal") ? AddWarning(options.get("signal"), *job.request().mutable_command())
                               : absl::OkStatus();
}

}  // namespace

absl::StatusOr<JobRequest> RequestFor(Client& client, Arguments options, const std::string& name,
                                      Words arguments) {
  constexpr int kUsualNice = 100;
  JobRequest job;
  v1::Request& request = *job.submission.add_requests();
  RETURN_IF_ERROR(AddTimes(options, job));
  client.AskAhead<v1::ListNodesResponse>(v1::ListNodesRequest());
  if (options.get("account").empty())
    client.AskAhead<v1::GetCallerResponse>(v1::GetCallerRequest());
  ASSIGN_OR_RETURN(Command here, CommandHere(std::move(arguments),
                                             ExportedVariables(options, /*starts_job=*/true)));
  ASSIGN_OR_RETURN(const Cluster cluster, Cluster::Read(client));
  ASSIGN_OR_RETURN(job.shape, ShapeOf(options, cluster));
  request.set_count(job.shape.nodes());
  request.set_gang(job.shape.nodes() > 1);
  request.set_one_per_node(request.gang());
  if (options.has("array")) RETURN_IF_ERROR(AddArray(options.get("array"), job));
  if (options.has("requeue") || options.has("no-requeue"))
    request.set_requeue(options.has("no-requeue") ? v1::REQUEUE_NEVER : v1::REQUEUE_ALWAYS);
  job.submission.set_name(options.get("job-name").empty() ? name : options.get("job-name"));
  job.submission.set_retry_key(UniqueKey());
  job.submission.set_held(options.has("hold"));
  if (options.get("nice", "0").empty()) options.given["nice"] = absl::StrCat(kUsualNice);
  ASSIGN_OR_RETURN(const std::optional<int> nice, NumberOf(options, "nice", -limits::kPriority));
  job.submission.set_priority(-nice.value_or(0));
  for (const std::string& dependency : SplitIds({options.get("dependency")}))
    RETURN_IF_ERROR(AddDependency(client, dependency, job.submission));
  RETURN_IF_ERROR(ChooseQueue(client, options, job.submission));
  AddLabels(options, job);
  RETURN_IF_ERROR(AddCommand(options, std::move(here), job));
  if (options.has("reservation"))
    RETURN_IF_ERROR(AddReservation(client, options.get("reservation"), request));
  return job;
}

absl::StatusOr<v1::App> SubmitJob(Client& client, const JobRequest& job) {
  const auto response = client.Call<v1::SubmitAppResponse>(job.submission);
  if (response.ok()) return response->app();
  const bool is_about_queue =
      !job.submission.queue().empty() &&
      (absl::IsNotFound(response.status()) || absl::IsPermissionDenied(response.status()));
  return is_about_queue ? Invalid("Invalid account or account/partition combination specified\n",
                                  response.status().message())
                        : response.status();
}

void SayItWouldRun(const JobRequest& job) {
  Remark(absl::StrCat("Job could run using ", job.shape.nodes() * job.shape.resources.at("cpu"),
                      " processors on ", job.shape.nodes(), " nodes in partition ",
                      job.shape.partition));
}

}  // namespace fairshare::slurm
