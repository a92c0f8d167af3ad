// Moments as people write and read them.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace fairshare {

// "2h" from now, "18:00" today or else tomorrow, or "2026-12-31" with or without a time, in this
// machine's zone.
absl::StatusOr<absl::Time> ParseFutureTime(const std::string& text);
// "30d" ago, or a date with or without a time. With `through`, a date alone means the end of that
// day.
absl::StatusOr<absl::Time> ParsePastTime(const std::string& text, absl::TimeZone zone,
                                         bool through);

// "2026-12-31 18:00:00", in this machine's zone.
std::string TimeText(double unix_seconds);

}  // namespace fairshare
