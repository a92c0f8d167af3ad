// The texts of YARN's settings, read as its Java code reads them.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "config/import/access.h"

namespace fairshare {

inline constexpr const char* kYarnMemory = "memory-mb";
inline constexpr const char* kYarnCores = "vcores";

struct YarnResources {
  std::map<std::string, double> values;  // By YARN's name.
  bool in_percent = false;
  std::optional<double> percent_of_others;
};

struct YarnPolicy {
  Policy policy = Policy::kFair;
  std::string custom_class;
};

absl::StatusOr<int64_t> ParseJavaInt(const std::string& text);
absl::StatusOr<int64_t> ParseJavaLong(const std::string& text);
// Also NaN and infinities.
absl::StatusOr<double> ParseJavaFloat(const std::string& text);
absl::StatusOr<bool> ParseJavaBoolean(const std::string& text);
// Whole seconds.
absl::StatusOr<absl::Duration> ParseYarnTimeout(const std::string& text);
absl::StatusOr<YarnResources> ParseYarnResources(const std::string& text);
absl::StatusOr<YarnPolicy> ParseYarnPolicy(const std::string& text);
// The text must not be trimmed.
PeerAcl ParseYarnAcl(const std::string& text);

}  // namespace fairshare
