// How an agent is set up.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "scheduler/model/specs.h"

namespace fairshare {

struct AgentOptions {
  NodeSpec node;  // What is not given is found out.
  std::string data_directory;
  std::string run_as = "nobody";
  // For root: the system accounts that may run commands. For others: whose commands they run, or
  // "*".
  std::set<std::string> allowed_users;
  std::string health_script;
  std::string apptainer;  // Its path. By default it is looked for.
  absl::Duration health_interval = absl::Seconds(30);
  // By default these two follow the size of the disk.
  std::optional<int64_t> most_log_bytes;  // For each stream of each command.
  std::optional<int64_t> kept_log_bytes;  // For all that have ended.
};

}  // namespace fairshare
