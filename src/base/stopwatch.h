// Measures time that setting the wall clock cannot change.
#pragma once

#include "base/steady_clock.h"

namespace fairshare {

class Stopwatch {
 public:
  absl::Duration elapsed() const { return SteadyNow() - start_; }

 private:
  absl::Time start_ = SteadyNow();
};

}  // namespace fairshare
