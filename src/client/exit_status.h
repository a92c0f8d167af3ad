// Failures that say which exit status a command ends with.
#pragma once

#include <optional>

#include "absl/status/status.h"

namespace fairshare {

// Exit status 1, for a command that has already said all there is to say.
absl::Status FailedQuietly();
// The same with a status of its own.
absl::Status ExitQuietlyWith(int status);
std::optional<int> QuietStatusOf(const absl::Status& status);
// Exit status 2.
absl::Status WrongUsage(absl::string_view message);
bool IsWrongUsage(const absl::Status& status);

}  // namespace fairshare
