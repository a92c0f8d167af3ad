// The name of a command's output file, with placeholders such as "%i".
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace fairshare {

std::string ExpandOutputPattern(absl::string_view pattern, uint64_t app, int64_t index,
                                uint32_t attempt);

// Whether each index gets a file of its own.
bool TellsIndexesApart(absl::string_view pattern);

// Refuses an unknown placeholder, and a pattern that looks as if it gave each of `several`
// allocations a file, but does not.
absl::Status CheckOutputPattern(absl::string_view pattern, bool several);

}  // namespace fairshare
