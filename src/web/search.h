// Searching as people expect of a search box. `wanted` is in lower case.
#pragma once

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "scheduler/model/specs.h"

namespace fairshare {

inline bool HasWithin(absl::string_view text, absl::string_view wanted) {
  return wanted.empty() || !std::ranges::search(text, wanted, {}, absl::ascii_tolower).empty();
}

// Each as "key=value".
inline bool AnyLabelHas(const Labels& labels, absl::string_view wanted) {
  return std::ranges::any_of(labels, [&](const auto& label) {
    return HasWithin(absl::StrCat(label.first, "=", label.second), wanted);
  });
}

}  // namespace fairshare
