// Paths of queues as text, for where there is no tree to ask. Letter case does not matter.
#pragma once

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace fairshare {

inline constexpr absl::string_view kRootPrefix = "root.";

// The same for all the ways to write one name or path.
inline std::string QueueKey(absl::string_view path) {
  return absl::AsciiStrToLower(Composed(path));
}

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
