// Lines of fields, as sacct prints them or a spreadsheet saves them.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace fairshare {

// What follows the first name in a line of column names. Empty if that is only spaces, or nothing.
std::string DelimiterOf(absl::string_view header);

// Without their quotes, and the spaces around them. A quote counts only around a whole field.
std::vector<std::string> SplitFields(absl::string_view line, absl::string_view delimiter);

}  // namespace fairshare
