#include "slurm/jobs.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/duration.h"
#include "base/limits.h"
#include "base/ranges.h"
#include "client/follow.h"
#include "client/lookup.h"
#include "re2/re2.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

constexpr auto kStates = std::to_array<JobState>({{"PENDING", "PD"},
                                                  {"RUNNING", "R"},
                                                  {"COMPLETING", "CG"},
                                                  {"COMPLETED", "CD"},
                                                  {"CANCELLED", "CA"},
                                                  {"FAILED", "F"},
                                                  {"TIMEOUT", "TO"},
                                                  {"NODE_FAIL", "NF"},
                                                  {"PREEMPTED", "PR"},
                                                  {"OUT_OF_MEMORY", "OOM"},
                                                  // No job is ever in these, but filters name them.
                                                  {"SUSPENDED", "S"},
                                                  {"CONFIGURING", "CF"},
                                                  {"BOOT_FAIL", "BF"},
                                                  {"DEADLINE", "DL"},
                                                  {"REQUEUED", "RQ"},
                                                  {"RESIZING", "RS"},
                                                  {"REVOKED", "RV"},
                                                  {"SPECIAL_EXIT", "SE"},
                                                  {"STOPPED", "ST"}});

JobState StateOf(absl::string_view code) {
  return *std::ranges::find(kStates, code, &JobState::code);
}

JobState StateOfFailure(v1::EndReason reason, absl::string_view cause) {
  if (reason == v1::END_REASON_TIME_LIMIT) return StateOf("TO");
  if (reason == v1::END_REASON_PREEMPTED) return StateOf("PR");
  if (reason == v1::END_REASON_NODE_LOST || reason == v1::END_REASON_NODE_REBOOTED ||
      reason == v1::END_REASON_MISSING_FROM_NODE || reason == v1::END_REASON_DRAINED)
    return StateOf("NF");
  return StateOf(absl::StrContains(cause, "of memory") ? "OOM" : "F");
}

Job WholeJob(std::shared_ptr<const AppRecord> record) {
  const v1::App& app = record->app();
  Job job{.record = std::move(record),
          .state = StateOf("PD"),
          .is_completing = app.has_ended() && app.running() > 0};
  if (app.state() == v1::APP_STATE_PENDING) return job;
  job.state = StateOf(app.state() == v1::APP_STATE_RUNNING ? "R" : "CA");
  if (app.state() == v1::APP_STATE_FINISHED) job.state = StateOf("CD");
  if (app.state() == v1::APP_STATE_FAILED) job.state = StateOfFailure(app.failure(), app.reason());
  job.nodes.assign(app.nodes().begin(), app.nodes().end());
  if (app.has_started()) job.start = app.has_running_since() ? app.running_since() : app.started();
  if (app.has_ended()) job.end = app.ended();
  job.exit_code = app.exit_code();
  job.signal = app.signal();
  return job;
}

// Nothing if that index is to run again.
std::optional<Job> JobOfIndex(const std::shared_ptr<const AppRecord>& record,
                              const v1::Allocation& allocation) {
  Job job{.record = record,
          .index = allocation.index(),
          .state = StateOf("R"),
          .is_completing = allocation.state() == v1::ALLOCATION_STATE_STOPPING,
          .nodes = {allocation.node()},
          .start = allocation.granted(),
          .use = allocation.use()};
  const v1::EndReason reason = allocation.end_reason();
  if (reason == v1::END_REASON_CANCELLED) job.state = StateOf("CA");
  if (allocation.state() != v1::ALLOCATION_STATE_ENDED) return job;
  job.end = allocation.ended();
  if (reason == v1::END_REASON_COMPLETED || reason == v1::END_REASON_RELEASED) {
    job.state = StateOf("CD");
  } else if (reason == v1::END_REASON_FAILED || reason == v1::END_REASON_TIME_LIMIT ||
             allocation.given_up()) {
    job.state = StateOfFailure(reason, allocation.cause());
    job.exit_code = allocation.exit_code();
    job.signal = allocation.signal();
  } else if (reason != v1::END_REASON_CANCELLED) {
    return std::nullopt;
  }
  return job;
}

// Every index of an array, and whether it waits.
std::map<int64_t, bool> IndexesOf(const v1::GetAppResponse& whole, bool all) {
  std::map<int64_t, bool> indexes;
  for (const v1::RequestStatus& status : whole.requests()) {
    absl::string_view listed = status.waiting_indexes();
    const bool is_cut = absl::ConsumeSuffix(&listed, "...");
    const std::vector<int64_t> waiting = ParseIndexList(std::string(absl::StripSuffix(listed, ",")))
                                             .value_or(std::vector<int64_t>());
    for (const int64_t index : waiting) indexes.insert_or_assign(indexes.end(), index, true);
    const v1::Request& request = status.request();
    for (int at = 0; (all || is_cut) && at < request.count(); ++at) {
      const int64_t index = at < request.indexes_size() ? request.indexes(at) : at;
      const bool waits = is_cut && !waiting.empty() && index > waiting.back();
      if (all || waits) indexes.emplace(index, waits);
    }
  }
  return indexes;
}

void AddUnstarted(const Job& pattern, const std::vector<int64_t>& indexes, bool one_by_one,
                  std::vector<Job>& jobs) {
  RangeList ranges(indexes.size());
  for (const int64_t index : indexes) {
    if (one_by_one) jobs.emplace_back(pattern).index = index;
    ranges.Add(index);
  }
  if (!one_by_one && !indexes.empty()) jobs.emplace_back(pattern).indexes = ranges.Text();
}

bool Allows(const Words& allowed, const std::string& word) {
  return allowed.empty() || std::ranges::count(allowed, word) > 0;
}

}  // namespace

absl::StatusOr<std::set<absl::string_view>> ParseStates(const Words& words) {
  std::set<absl::string_view> codes;
  for (const std::string& word : words) {
    const std::string upper = absl::AsciiStrToUpper(word);
    const auto is_meant = [&](const JobState& state) {
      return upper == "ALL" || upper == state.name || upper == state.code;
    };
    if (std::ranges::none_of(kStates, is_meant))
      return Invalid("Invalid job state specified: ", word);
    for (const JobState& state : kStates) {
      if (is_meant(state)) codes.insert(state.code);
    }
  }
  return codes;
}

bool AppRecord::is_array() const {
  return !Label("array").empty() ||
         (app_.gang_size() == 0 && Label("partition").empty() && HasSeveral(app_));
}

std::string AppRecord::Label(const std::string& name, const std::string& otherwise) const {
  const auto label = app_.labels().find(kLabelPrefix + name);
  return label == app_.labels().end() ? otherwise : label->second;
}

const absl::StatusOr<v1::GetAppResponse>& AppRecord::Whole() const {
  v1::GetAppRequest request;
  request.set_app_id(app_.id());
  if (!whole_) whole_ = client_.Call<v1::GetAppResponse>(request);
  return *whole_;
}

const v1::Request& AppRecord::Request() const {
  return Whole().ok() && !Whole()->requests().empty() ? Whole()->requests().rbegin()->request()
                                                      : v1::Request::default_instance();
}

const v1::Use& AppRecord::Use() const {
  if (!use_)
    use_ = app_.has_use() || !app_.has_started()
               ? app_.use()
               : ExplainById(client_, app_.id()).value_or(v1::ExplainAppResponse()).app().use();
  return *use_;
}

int64_t AppRecord::Restarts(std::optional<int64_t> index) const {
  int64_t restarts = 0;
  for (const v1::Allocation& allocation :
       AllocationsOfApp(client_, app_.id()).value_or(std::vector<v1::Allocation>())) {
    if (!index || allocation.index() == index) restarts = allocation.attempt() - 1;
  }
  return restarts;
}

std::string Job::IndexText() const {
  if (indexes.empty()) return index ? absl::StrCat(*index) : "";
  const int64_t most = record->Request().max_parallel();
  return absl::StrCat(indexes, most > 0 ? absl::StrCat("%", most) : "");
}

std::string Job::Id() const {
  const char* const step = is_batch_step ? ".batch" : "";
  if (!indexes.empty()) return absl::StrCat(app().id(), "_[", IndexText(), "]");
  return absl::StrCat(app().id(), index ? "_" : "", IndexText(), step);
}

std::string Job::RawId() const {
  return absl::StrCat(app().id(), index ? absl::StrFormat("%0*d", kIndexDigits, *index) : "",
                      is_batch_step ? ".batch" : "");
}

std::string Job::Reason() const {
  static const std::map<v1::WaitCause, const char*> kReasons = {
      {v1::WAIT_CAUSE_NO_MATCHING_NODE, "BadConstraints"},
      {v1::WAIT_CAUSE_TOO_LARGE, "BadConstraints"},
      {v1::WAIT_CAUSE_ABOVE_MAX, "AssociationResourceLimit"},
      {v1::WAIT_CAUSE_AT_MAX, "AssociationResourceLimit"},
      {v1::WAIT_CAUSE_USER_LIMIT, "AssociationResourceLimit"},
      {v1::WAIT_CAUSE_GROUP_LIMIT, "AssociationResourceLimit"},
      {v1::WAIT_CAUSE_MAX_PER_APP, "AssociationResourceLimit"},
      {v1::WAIT_CAUSE_MAX_ALLOCATION, "AssociationResourceLimit"},
      {v1::WAIT_CAUSE_MAX_APPS, "AssocGrpJobsLimit"},
      {v1::WAIT_CAUSE_MAX_PARALLEL, "JobArrayTaskLimit"},
      {v1::WAIT_CAUSE_DEPENDENCY, "Dependency"},
      {v1::WAIT_CAUSE_BEGIN, "BeginTime"},
      {v1::WAIT_CAUSE_HELD, "JobHeldUser"},
      {v1::WAIT_CAUSE_NODE_AWAY, "ReqNodeNotAvail"},
      {v1::WAIT_CAUSE_BOOKED, "Reservation"}};
  if (state.code == "TO") return "TimeLimit";
  if (state.code == "F") return "NonZeroExitCode";
  if (!waits()) return "None";
  const auto known = kReasons.find(app().wait_cause());
  return known == kReasons.end() ? "Resources" : known->second;
}

double Job::Elapsed() const { return start ? end.value_or(UnixSeconds(absl::Now())) - *start : 0; }

std::optional<double> Job::TimeLimit() const {
  // A limit cannot be taken away, only raised to the most.
  return app().has_time_limit_seconds() &&
                 absl::Seconds(app().time_limit_seconds()) < absl::Hours(24 * limits::kDurationDays)
             ? std::optional(app().time_limit_seconds())
             : std::nullopt;
}

Words SplitIds(const Words& words) {
  static const RE2 kOne(R"(((?:\[[^\]]*\]|[^, ])+))");
  Words ids;
  for (const std::string& word : words) {
    re2::StringPiece rest = word;
    for (std::string id; RE2::FindAndConsume(&rest, kOne, &id);) ids.push_back(id);
  }
  return ids;
}

absl::StatusOr<JobChoice> FindJob(Client& client, const std::string& id) {
  static const RE2 kId(R"((\d{1,18})(?:_(?:\*|\[?([-\d,:]+)(?:%\d+)?\]?))?(?:\.batch)?)");
  uint64_t number = 0;
  std::string listed;
  if (!RE2::FullMatch(id, kId, &number, &listed) || (!listed.empty() && !ParseIndexList(listed)))
    return Invalid("Invalid job id ", id);
  JobChoice choice{.indexes = ParseIndexList(listed).value_or(std::vector<int64_t>())};
  v1::GetAppRequest request;
  request.set_app_id(number);
  auto found = client.Call<v1::GetAppResponse>(request);
  if (absl::IsNotFound(found.status()) && listed.empty() && number >= kMostIndexes) {
    request.set_app_id(number / kMostIndexes);
    choice.indexes = {static_cast<int64_t>(number % kMostIndexes)};
    found = client.Call<v1::GetAppResponse>(request);
  }
  if (absl::IsNotFound(found.status()) || number == 0) return NotFound("Invalid job id specified");
  RETURN_IF_ERROR(found.status());
  choice.app = found->app();
  return choice;
}

absl::Status AddJobs(Client& client, JobChoice choice, JobDetail detail, std::vector<Job>& jobs) {
  const auto record = std::make_shared<const AppRecord>(client, std::move(choice.app));
  if (!record->is_array()) {
    jobs.push_back(WholeJob(record));
    return absl::OkStatus();
  }
  // In this order, an index that starts meanwhile is in both answers, and not in neither.
  RETURN_IF_ERROR(record->Whole().status());
  std::map<int64_t, bool> unstarted = IndexesOf(*record->Whole(), detail.ended);
  v1::ListAllocationsRequest request;
  request.set_app_id(record->app().id());
  if (!detail.ended) request.mutable_states()->Add(v1::ALLOCATION_STATE_RUNNING);
  if (!detail.ended) request.mutable_states()->Add(v1::ALLOCATION_STATE_STOPPING);
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListAllocationsResponse>(request));
  std::map<int64_t, const v1::Allocation*> latest;
  for (const v1::Allocation& allocation : list.allocations())
    latest[allocation.index()] = &allocation;
  const auto is_chosen = [&](int64_t index) {
    return choice.indexes.empty() || std::ranges::binary_search(choice.indexes, index);
  };
  for (const auto& [index, allocation] : latest) {
    const std::optional<Job> job = JobOfIndex(record, *allocation);
    if (job && is_chosen(index)) jobs.push_back(*job);
    if (job) unstarted.erase(index);
    if (!job) unstarted[index] = !record->app().has_ended();
  }
  std::map<bool, std::vector<int64_t>> by_waiting;
  for (const auto& [index, waits] : unstarted) {
    if (is_chosen(index)) by_waiting[waits].push_back(index);
  }
  const bool one_by_one = detail.one_by_one || choice.indexes.size() == 1;
  AddUnstarted({.record = record, .state = StateOf("PD")}, by_waiting[true], one_by_one, jobs);
  AddUnstarted(
      {.record = record,
       .state = StateOf("CA"),
       .end = record->app().has_ended() ? record->app().ended() : UnixSeconds(absl::Now())},
      by_waiting[false], one_by_one, jobs);
  return absl::OkStatus();
}

absl::StatusOr<JobFilter> JobFilter::From(Client& client, const Arguments& arguments) {
  JobFilter filter;
  ASSIGN_OR_RETURN(filter.users, UsersMeant(client, arguments.has("me") ? Words{OwnName()}
                                                                        : arguments.list("user")));
  ASSIGN_OR_RETURN(filter.states, ParseStates(arguments.list("states")));
  if (arguments.has("nodelist")) {
    ASSIGN_OR_RETURN(filter.nodes_, ExpandNames(arguments.get("nodelist")));
  }
  if (!Allows(arguments.list("qos"), "normal")) return Invalid("Invalid qos specification");
  filter.names = arguments.list("name");
  filter.accounts_ = arguments.list("account");
  filter.partitions_ = arguments.list("partition");
  return filter;
}

absl::Status JobFilter::ForEachApp(Client& client, bool only_live,
                                   absl::FunctionRef<absl::Status(v1::App)> take) const {
  for (const std::string& user : users.empty() ? Words{""} : users) {
    v1::ListAppsRequest request;
    request.set_user(user);
    if (names.size() == 1) request.set_name(names[0]);
    if (only_live) request.add_states(v1::APP_STATE_PENDING);
    if (only_live) request.add_states(v1::APP_STATE_RUNNING);
    do {
      ASSIGN_OR_RETURN(auto page, client.Call<v1::ListAppsResponse>(request));
      request.set_page_token(page.next_page_token());
      if (!request.page_token().empty()) client.AskAhead<v1::ListAppsResponse>(request);
      for (v1::App& app : *page.mutable_apps()) RETURN_IF_ERROR(take(std::move(app)));
    } while (!request.page_token().empty());
  }
  return absl::OkStatus();
}

bool JobFilter::Takes(const Job& job) const {
  const v1::App& app = job.app();
  const auto any = [](const Words& words, const auto& holds) {
    return words.empty() || std::ranges::any_of(words, holds);
  };
  return (states.empty() || states.contains(job.state.code) ||
          (job.is_completing && states.contains("CG"))) &&
         Allows(users, app.user()) && Allows(names, app.name()) &&
         any(accounts_,
             [&](const std::string& account) { return IsAccount(app.queue(), account); }) &&
         any(partitions_,
             [&](const std::string& partition) {
               return Allows(absl::StrSplit(job.record->Label("partition", kPlainPartition), ','),
                             partition);
             }) &&
         any(nodes_,
             [&](const std::string& node) { return std::ranges::count(job.nodes, node) > 0; });
}

}  // namespace fairshare::slurm
