// Durations as people write them: 90s, 1h30m, 7d.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace fairshare {

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);

// The two largest units, for people: "1h30m", "2.5s".
std::string DurationText(absl::Duration duration);

// Refuses what is negative, not a number or beyond the limit.
absl::StatusOr<absl::Duration> DurationFromSeconds(double seconds);

inline double UnixSeconds(absl::Time time) {
  return absl::ToDoubleSeconds(time - absl::UnixEpoch());
}

}  // namespace fairshare
