// What can be said of checked queue files: what looks wrong in one, and how two differ.
#pragma once

#include <string>
#include <vector>

#include "scheduler/model/config.h"

namespace fairshare {

// What is legal but probably not meant, as "file:line: text".
std::vector<std::string> Warnings(const Config& config);

struct ConfigChange {
  enum class Type : uint8_t { kOfNoQueue, kQueueAdded, kQueueRemoved, kQueueChanged };

  Type type = Type::kOfNoQueue;
  std::string queue;
  std::string line;  // Such as "+ root.new", "- root.old" and "root.a: weight 1 -> 3".
};

std::vector<ConfigChange> ConfigChanges(const Config& before, const Config& after);
// Only their lines.
std::vector<std::string> Differences(const Config& before, const Config& after);

}  // namespace fairshare
