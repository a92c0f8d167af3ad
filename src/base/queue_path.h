// Paths of queues as text, for where there is no tree to ask. Letter case does not matter.
#pragma once

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace fairshare {

inline constexpr absl::string_view kRootPrefix = "root.";

// A queue is under itself.
inline bool IsUnder(absl::string_view path, absl::string_view top) {
  return absl::StartsWithIgnoreCase(path, top) &&
         (path.size() == top.size() || path[top.size()] == '.');
}

// "root.a" for "a", and "root.root.a" for "root.a", as a child may be named root too.
inline std::string BelowRoot(absl::string_view path) { return absl::StrCat(kRootPrefix, path); }

// "root.a" for both "a" and "root.a".
inline std::string FromRoot(absl::string_view path) {
  return IsUnder(path, "root") ? std::string(path) : BelowRoot(path);
}

}  // namespace fairshare
