#pragma once

#include <cstdint>

namespace fairshare {

// The sanitizers are ten times slower, and need only see each path.
constexpr int64_t Scaled(int64_t count) {
#ifdef __SANITIZE_ADDRESS__
  return count / 5;
#else
  return count;
#endif
}

}  // namespace fairshare
