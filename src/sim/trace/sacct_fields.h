// Tells which pieces of a row belong to which column. sacct does not escape its delimiter, so free
// text, and with a comma also a list, can come as several pieces.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace fairshare {

// `columns` are in lowercase. A column that a replay does not read may come back empty.
absl::StatusOr<std::vector<std::string>> AssignFields(const std::vector<std::string>& columns,
                                                      const std::vector<std::string>& pieces);

}  // namespace fairshare
