// What can be said of checked queue files: what looks wrong in one, and how two differ.
#pragma once

#include <string>
#include <vector>

#include "scheduler/model/config.h"

namespace fairshare {

// What is legal but probably not meant, as "file:line: text".
std::vector<std::string> Warnings(const Config& config);

// Lines such as "+ root.new", "- root.old" and "root.a: weight 1 -> 3".
std::vector<std::string> Differences(const Config& before, const Config& after);

}  // namespace fairshare
