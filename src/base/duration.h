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

inline absl::Time TimeAt(double unix_seconds) {
  return absl::UnixEpoch() + absl::Seconds(unix_seconds);
}
// Refuses what is no time between 1970 and the limit. `what` names it in the error.
absl::StatusOr<absl::Time> TimeFromSeconds(absl::string_view what, double unix_seconds);

}  // namespace fairshare
