// Reads a queue file into a checked Config. docs/queue-file.md describes the format.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "config/yaml_value.h"
#include "scheduler/model/specs.h"

namespace fairshare {

// The error has a line for every problem in the file.
absl::StatusOr<Config> ReadQueueFile(const std::string& path);
absl::StatusOr<Config> ParseQueueFile(const std::string& text,
                                      const std::string& path = "queues.yaml");

// For a queue file inside another file. Problems go to the value's document. `other_kinds` count
// as declared.
Config ReadConfig(const YamlValue& root, const std::vector<std::string>& other_kinds = {});

// One queue, root.default.
Config DefaultConfig();

}  // namespace fairshare
