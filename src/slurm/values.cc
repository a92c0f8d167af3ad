#include "slurm/values.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/accounts.h"
#include "base/duration.h"
#include "base/files.h"
#include "base/limits.h"
#include "re2/re2.h"

namespace fairshare::slurm {

namespace {

std::optional<absl::Duration> ParseOffset(const std::string& text) {
  static const RE2 kOffset(R"(([-+]\d{1,9})(?:(second|minute|hour|day|week)s?)?)");
  const std::map<std::string, int64_t> seconds = {
      {"", 1}, {"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", 86'400}, {"week", 604'800}};
  int64_t count = 0;
  std::string unit;
  if (!text.empty() && !RE2::FullMatch(text, kOffset, &count, &unit)) return std::nullopt;
  return absl::Seconds(count * seconds.at(unit));
}

}  // namespace

std::optional<absl::Time> ParseMoment(const std::string& text, bool ahead) {
  const absl::TimeZone zone = absl::LocalTimeZone();
  const absl::Time now = absl::Now();
  const absl::CivilDay today = absl::ToCivilDay(now, zone);
  const std::string lower = absl::AsciiStrToLower(text);
  if (lower.starts_with("now")) {
    const std::optional<absl::Duration> offset = ParseOffset(lower.substr(3));
    return offset ? std::optional(now + *offset) : std::nullopt;
  }
  if (lower == "today" || lower == "tomorrow")
    return absl::FromCivil(today + (lower == "today" ? 0 : 1), zone);
  absl::Time time;
  for (const char* const format : {"%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%m/%d/%y",
                                   "%m/%d/%y-%H:%M", "%m/%d/%y-%H:%M:%S"}) {
    if (absl::ParseTime(format, text, zone, &time, nullptr)) return time;
  }
  for (const std::string format : {"%m/%d", "%m/%d-%H:%M", "%m/%d-%H:%M:%S", "%m%d"}) {
    if (absl::ParseTime("%Y " + format, absl::StrCat(today.year(), " ", text), zone, &time,
                        nullptr) &&
        text.size() > 3)
      return time;
  }
  const std::string clock = absl::StrReplaceAll(
      lower, {{"midnight", "00:00"}, {"noon", "12:00"}, {"fika", "15:00"}, {"teatime", "16:00"}});
  for (const std::string format : {"%H:%M", "%H:%M:%S", "%I:%M %p", "%I %p"}) {
    if (absl::ParseTime("%Y-%m-%d " + format, absl::FormatCivilTime(today) + " " + clock, zone,
                        &time, nullptr))
      return ahead && time < now ? absl::FromCivil(absl::ToCivilSecond(time, zone) + 86'400, zone)
                                 : time;
  }
  return std::nullopt;
}

std::optional<std::vector<int64_t>> ParseIndexList(const std::string& text) {
  static const RE2 kRange(R"( *(\d{1,7})(?:-(\d{1,7})(?::([1-9]\d{0,6}))?)? *)");
  std::vector<int64_t> indexes;
  for (const std::string& part : std::vector<std::string>(absl::StrSplit(text, ','))) {
    int64_t first = 0;
    std::string last;
    std::string step;
    if (!RE2::FullMatch(part, kRange, &first, &last, &step)) return std::nullopt;
    const int64_t end = last.empty() ? first : std::stoll(last);
    if (end < first || std::ssize(indexes) > limits::kAllocationsPerRequest) return std::nullopt;
    for (; first <= end; first += step.empty() ? 1 : std::stoll(step)) indexes.push_back(first);
  }
  std::ranges::sort(indexes);
  indexes.erase(std::ranges::unique(indexes).begin(), indexes.end());
  return indexes;
}

std::string SpanText(std::optional<double> seconds, bool padded) {
  if (!seconds) return "UNLIMITED";
  const auto all = static_cast<int64_t>(std::max(*seconds, 0.0));
  const int64_t hours = all / 3600;
  if (hours >= 24)
    return absl::StrFormat("%d-%02d:%02d:%02d", hours / 24, hours % 24, all / 60 % 60, all % 60);
  if (hours == 0 && !padded) return absl::StrFormat("%d:%02d", all / 60, all % 60);
  return absl::StrFormat("%0*d:%02d:%02d", padded ? 2 : 1, hours, all / 60 % 60, all % 60);
}

std::string MomentText(std::optional<double> unix_seconds, const std::string& otherwise) {
  static const std::string kWished = Variable("SLURM_TIME_FORMAT");
  static const absl::TimeZone kZone = absl::LocalTimeZone();
  return unix_seconds
             ? absl::FormatTime(absl::StrContains(kWished, '%') ? kWished : "%Y-%m-%dT%H:%M:%S",
                                TimeAt(*unix_seconds), kZone)
             : otherwise;
}

std::string SizeText(double bytes) {
  int64_t amount = std::llround(bytes / kMebibyte);
  const char* unit = "MGT";
  for (; amount > 0 && amount % 1024 == 0 && *unit != 'T'; ++unit) amount /= 1024;
  return amount == 0 ? "0" : absl::StrFormat("%d%c", amount, *unit);
}

std::string CountsText(const std::vector<int>& counts) {
  std::vector<std::string> runs;
  for (auto at = counts.begin(); at != counts.end();) {
    const auto end = std::find_if(at, counts.end(), [&](int count) { return count != *at; });
    runs.push_back(absl::StrCat(*at, end - at > 1 ? absl::StrCat("(x", end - at, ")") : ""));
    at = end;
  }
  return absl::StrJoin(runs, ",");
}

std::string OwnName() {
  static const std::string kName = FindAccount(geteuid()).value_or(UnixAccount()).name;
  return kName;
}

}  // namespace fairshare::slurm
