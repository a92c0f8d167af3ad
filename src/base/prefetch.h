#pragma once

namespace fairshare {

// Asks for several cache lines at once, so that their misses overlap instead of following one
// another. With thousands of apps, misses are most of the cost of a grant.
template <typename... Values>
[[gnu::always_inline]] inline void Prefetch(const Values&... values) {
  (__builtin_prefetch(static_cast<const void*>(&values)), ...);
}

}  // namespace fairshare
