// The records of tokens and people, kept a second time beside the store. A restore puts them over
// those of its backup, so that what was revoked since stays revoked.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "store/loader.h"

namespace fairshare {

inline constexpr const char* kAccessCopyFile = "access";

// A copy that cannot be kept up is removed, so that no restore goes by it.
void ReplaceAccessCopy(const std::string& path, absl::string_view records);
void AppendToAccessCopy(const std::string& path, absl::string_view records);

struct AccessCopy {
  std::string signing_key;  // It tells whose cluster's this is.
  std::string records;
};
absl::StatusOr<AccessCopy> ReadAccessCopy(const std::string& path);

}  // namespace fairshare
