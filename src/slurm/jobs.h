// Apps as Slurm's jobs. Each index of an array is a job, and so are all of them that wait.
#pragma once

#include <cmath>
#include <memory>
#include <set>

#include "slurm/cluster.h"

namespace fairshare::slurm {

// Labels that keep what was asked for in Slurm's terms.
inline constexpr const char* kLabelPrefix = "slurm/";
// An index's own number is its app's id, followed by the index in so many digits.
inline constexpr int kIndexDigits = 7;
inline constexpr int64_t kMostIndexes = 10'000'000;
inline constexpr const char* kNoIndex = "4294967294";
// How long `squeue` lists a job that has ended.
inline constexpr double kListedSeconds = 300;

struct JobState {
  absl::string_view name;
  absl::string_view code;
};

// From names or codes in any letter case, or "all".
absl::StatusOr<std::set<absl::string_view>> ParseStates(const Words& words);

// An app, and what is fetched of it only if a field needs it.
class AppRecord {
 public:
  AppRecord(Client& client, v1::App app) : client_(client), app_(std::move(app)) {}

  const v1::App& app() const { return app_; }
  bool is_array() const;
  std::string Label(const std::string& name, const std::string& otherwise = "") const;
  const absl::StatusOr<v1::GetAppResponse>& Whole() const;
  // Its last, or an empty one.
  const v1::Request& Request() const;
  const v1::Use& Use() const;
  int64_t Restarts(std::optional<int64_t> index) const;

 private:
  Client& client_;
  v1::App app_;
  mutable std::optional<absl::StatusOr<v1::GetAppResponse>> whole_;
  mutable std::optional<v1::Use> use_;
};

struct Job {
  const v1::App& app() const { return record->app(); }
  // "7", "7_3" or "7_[4-9%2]".
  std::string Id() const;
  std::string RawId() const;
  // "3" or "4-9%2", or nothing.
  std::string IndexText() const;
  std::string Reason() const;
  int64_t NodeCount() const { return std::max<int64_t>(1, app().gang_size()); }
  double PerNode(absl::string_view kind) const { return AmountOf(app().resources(), kind); }
  int64_t Cpus() const { return NodeCount() * std::llround(std::ceil(PerNode("cpu"))); }
  double Elapsed() const;
  std::optional<double> TimeLimit() const;
  bool waits() const { return state.code == "PD"; }

  std::shared_ptr<const AppRecord> record;
  std::optional<int64_t> index;
  std::string indexes;  // Of several that share this line.
  JobState state;
  bool is_completing = false;  // It has ended, and its command is still being stopped.
  Words nodes;
  std::optional<double> start;
  std::optional<double> end;
  int exit_code = 0;
  int signal = 0;
  std::optional<v1::Use> use;
  bool is_batch_step = false;
};

struct JobChoice {
  v1::App app;
  std::vector<int64_t> indexes;  // None means all.
};

// "7", "7_3", "7_[1-4]" or an index's own number. It is NOT_FOUND if there is no such job.
absl::StatusOr<JobChoice> FindJob(Client& client, const std::string& id);

// Every key of that step starts with it.
inline std::string StepKeyPrefix(const std::string& step) { return "step-" + step + "-"; }

// At the commas that are outside brackets.
Words SplitIds(const Words& words);

struct JobDetail {
  bool ended = false;       // Also the indexes that have ended.
  bool one_by_one = false;  // A line for each index that has not started.
};

absl::Status AddJobs(Client& client, JobChoice choice, JobDetail detail, std::vector<Job>& jobs);

// The options user, name, account, partition and nodelist, which several commands have.
class JobFilter {
 public:
  static absl::StatusOr<JobFilter> From(Client& client, const Arguments& arguments);
  // The daemon does what it can of the choosing.
  absl::Status ForEachApp(Client& client, bool only_live,
                          absl::FunctionRef<absl::Status(v1::App)> take) const;
  bool Takes(const Job& job) const;

  Words users;
  Words names;
  std::set<absl::string_view> states;

 private:
  Words accounts_;
  Words partitions_;
  Words nodes_;
};

}  // namespace fairshare::slurm
