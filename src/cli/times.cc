#include "cli/times.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/duration.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

std::optional<absl::Time> ParseDate(const std::string& text, absl::TimeZone zone, bool through) {
  const std::string joined = absl::StrReplaceAll(text, {{" ", "T"}});
  absl::Time time;
  if (absl::ParseTime("%Y-%m-%d", text, zone, &time, nullptr))
    return absl::FromCivil(absl::ToCivilDay(time, zone) + (through ? 1 : 0), zone);
  for (const char* const format :
       {"%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%dT%H:%M%Ez", "%Y-%m-%dT%H:%M:%E*S%Ez"}) {
    if (absl::ParseTime(format, joined, zone, &time, nullptr)) return time;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<absl::Time> ParseFutureTime(const std::string& text) {
  const absl::TimeZone zone = absl::LocalTimeZone();
  const absl::Time now = absl::Now();
  if (absl::EqualsIgnoreCase(text, "now")) return now;
  if (const std::optional<absl::Time> date = ParseDate(text, zone, /*through=*/false)) return *date;
  for (const int days : {0, 1}) {
    const std::optional<absl::Time> time =
        ParseDate(absl::FormatCivilTime(absl::ToCivilDay(now, zone) + days) + "T" + text, zone,
                  /*through=*/false);
    if (time > now) return *time;
  }
  const absl::StatusOr<absl::Duration> wait =
      ParseDuration(absl::StripPrefix(absl::StripPrefix(text, "now"), "+"));
  if (!wait.ok())
    return Invalid(Quoted(text),
                   " is not a time from now, such as 2h, nor 18:00, nor 2026-12-31T18:00");
  return now + *wait;
}

absl::StatusOr<absl::Time> ParsePastTime(const std::string& text, absl::TimeZone zone,
                                         bool through) {
  if (const std::optional<absl::Time> date = ParseDate(text, zone, through)) return *date;
  const absl::StatusOr<absl::Duration> ago = ParseDuration(text);
  if (!ago.ok())
    return Invalid(Quoted(text),
                   " is neither a time ago, such as 30d, nor a date, such as 2026-01-31");
  return absl::Now() - *ago;
}

std::string TimeText(double unix_seconds) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", TimeAt(unix_seconds), absl::LocalTimeZone());
}

}  // namespace fairshare
