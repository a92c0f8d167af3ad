#include "base/duration.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

struct TimeUnit {
  absl::string_view name;
  double seconds;
};

constexpr int64_t kMinute = 60;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;
constexpr auto kUnits = std::to_array<TimeUnit>({{"ms", 0.001},
                                                 {"s", 1},
                                                 {"sec", 1},
                                                 {"second", 1},
                                                 {"m", kMinute},
                                                 {"min", kMinute},
                                                 {"minute", kMinute},
                                                 {"h", kHour},
                                                 {"hr", kHour},
                                                 {"hour", kHour},
                                                 {"d", kDay},
                                                 {"day", kDay},
                                                 {"w", 7 * kDay},
                                                 {"week", 7 * kDay}});

}  // namespace

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (lower == "0") return absl::ZeroDuration();
  if (lower.starts_with('-')) return Invalid("the duration ", Quoted(text), " is negative");
  static const RE2 kTerm(R"((\d+\.?\d*|\.\d+)\s*([a-z]+)\s*)");
  re2::StringPiece rest = lower;
  double seconds = 0;
  do {
    double number = 0;
    std::string name;
    const bool matched = RE2::Consume(&rest, kTerm, &number, &name);
    if (name.size() > 2 && name.ends_with('s')) name.pop_back();
    const auto* unit = std::ranges::find(kUnits, name, &TimeUnit::name);
    if (!matched || unit == kUnits.end()) {
      return Invalid(Quoted(text), " is not a duration; give it a unit, as in 90s, 1h30m or 7d");
    }
    seconds += number * unit->seconds;
  } while (!rest.empty());
  return DurationFromSeconds(seconds);
}

absl::StatusOr<absl::Duration> DurationFromSeconds(double seconds) {
  if (std::isnan(seconds)) return Invalid("the duration is not a number");
  if (seconds < 0) return Invalid("the duration is negative");
  if (seconds > limits::kDurationDays * kDay) {
    return Invalid("the duration is above the limit of ", limits::kDurationDays, " days");
  }
  return absl::Microseconds(std::llround(seconds * 1e6));
}

std::string DurationText(absl::Duration duration) {
  if (duration < absl::Minutes(1)) {
    // In seconds it would have an exponent, which ParseDuration does not read.
    if (duration > absl::ZeroDuration() && duration < absl::Milliseconds(1))
      return absl::StrFormat("%.3fms", absl::ToDoubleMilliseconds(duration));
    return absl::StrFormat("%.3gs", absl::ToDoubleSeconds(duration));
  }
  const int64_t seconds = absl::ToInt64Seconds(duration);
  const auto two_units = [&](int64_t large, const char* large_name, int64_t small,
                             const char* small_name) {
    const int64_t rest = seconds % large / small;
    return absl::StrCat(seconds / large, large_name,
                        rest > 0 ? absl::StrCat(rest, small_name) : "");
  };
  if (seconds >= kDay) return two_units(kDay, "d", kHour, "h");
  if (seconds >= kHour) return two_units(kHour, "h", kMinute, "m");
  return two_units(kMinute, "m", 1, "s");
}

absl::StatusOr<absl::Time> TimeFromSeconds(absl::string_view what, double unix_seconds) {
  constexpr double kYear2200 = 7'258'118'400;
  if (unix_seconds >= 0 && unix_seconds < kYear2200) return TimeAt(unix_seconds);
  return Invalid(what, " is not a time between the years 1970 and 2200");
}

}  // namespace fairshare
