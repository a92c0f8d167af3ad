// Measures time that setting the wall clock cannot change.
#pragma once

#include <chrono>

#include "absl/time/time.h"

namespace fairshare {

class Stopwatch {
 public:
  absl::Duration elapsed() const {
    return absl::FromChrono(std::chrono::steady_clock::now() - start_);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fairshare
