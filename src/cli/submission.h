// What `submit` and `run` have in common: the flags that describe an app.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/flags.h"
#include "client/command_here.h"
#include "scheduler/model/specs.h"

namespace fairshare {

struct SubmissionFlags {
  void AddTo(CliCommand& to);
  void AddStartRulesTo(CliCommand& to);
  absl::StatusOr<v1::App> Submit(Client& client) const;
  int64_t HowMany() const;
  std::string OutputPattern() const;

  std::optional<std::string> name;
  std::string queue;
  std::string user;
  std::optional<int64_t> count;
  std::optional<int64_t> keep;
  std::string resources;
  std::optional<absl::Duration> time_limit;
  bool driver = false;
  Selector selector;
  Placement placement;
  ArrayRules array;
  google::protobuf::Map<std::string, std::string> labels;
  int64_t priority = 0;
  double weight = 1;
  std::string retry_key;
  std::vector<std::string> arguments;
  std::string output_file;
  bool keeps_output = false;  // In a file, even if none is named.
  bool merges_streams = false;
  std::map<std::string, std::string> variables;
  bool requeue = false;
  bool no_requeue = false;
  std::vector<std::string> script;  // Its path, and its arguments.
  std::string image;
  std::string error_file;
  bool truncates = false;
  Input input = Input::kNone;
  Warning warning;
  bool first_only = false;
  bool singleton = false;
  bool no_mpi = false;
  std::vector<std::pair<std::string, Condition>> after;
  bool by_index = false;
  std::optional<absl::Time> begin;
  bool hold = false;
};

// "Submitted train to root.lab: 0 running, 4 pending (why)".
// It fails if the app was cancelled at once.
absl::Status ReportSubmission(const v1::App& app);

}  // namespace fairshare
