#pragma once

#include <ctime>

#include "absl/time/time.h"

namespace fairshare {

// For timeouts and leases. Setting the wall clock does not move it, and it runs on while the
// machine is suspended. Only differences mean anything.
inline absl::Time SteadyNow() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return absl::TimeFromTimespec(now);
}

}  // namespace fairshare
