// Patterns such as "run-%j-%4i.log", for the names of files and the values of variables.
#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"

namespace fairshare {

// What each letter stands for.
using PatternValues = std::map<char, std::string>;

// A number is padded with zeros to the width before its letter. A width of 0 leaves it out.
std::string ExpandPattern(absl::string_view pattern, const PatternValues& values);

bool HasPlaceholder(absl::string_view pattern, char letter);
bool TellsIndexesApart(absl::string_view pattern);

// With `several`, it refuses a name that looks as if each index had a file, though all have one.
absl::Status CheckOutputPattern(absl::string_view pattern, bool several);
absl::Status CheckVariablePattern(absl::string_view pattern);

}  // namespace fairshare
