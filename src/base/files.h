// Whole files.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace fairshare {

// Refuses more than limits::kFileBytes, without reading the rest.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// "cannot <action> <path>: <what errno says>".
absl::Status FileError(absl::string_view action, const std::string& path);

}  // namespace fairshare
