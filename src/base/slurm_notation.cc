#include "base/slurm_notation.h"

#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace fairshare::slurm {

std::optional<absl::Duration> ParseTimeLimit(const std::string& text) {
  if (text == "0" || text == "-1" || absl::EqualsIgnoreCase(text, "unlimited") ||
      absl::EqualsIgnoreCase(text, "infinite"))
    return absl::InfiniteDuration();
  static const RE2 kLimit(R"((?:(\d{1,9})-)?(\d{1,9}(?::\d{1,9}){0,2}))");
  std::string days;
  std::string clock;
  if (!RE2::FullMatch(text, kLimit, &days, &clock)) return std::nullopt;
  const std::vector<std::string> parts = absl::StrSplit(clock, ':');
  absl::Duration limit = days.empty() ? absl::ZeroDuration() : absl::Hours(24 * std::stoll(days));
  absl::Duration unit = !days.empty() || parts.size() == 3 ? absl::Hours(1) : absl::Minutes(1);
  for (const std::string& part : parts) limit += std::stoll(part) * std::exchange(unit, unit / 60);
  return limit == absl::ZeroDuration() ? absl::InfiniteDuration()
                                       : absl::Ceil(limit, absl::Minutes(1));
}

std::optional<double> ParseSize(const std::string& text) {
  if (text.empty()) return std::nullopt;
  static const RE2 kSize(R"((\d{1,12})(?:([KMGT])(?:I?B)?)?)");
  double number = 0;
  std::string unit;
  if (!RE2::FullMatch(absl::AsciiStrToUpper(text), kSize, &number, &unit)) return std::nullopt;
  const int steps = unit.empty() ? 0 : static_cast<int>(absl::string_view("KMGT").find(unit)) - 1;
  return std::ceil(std::ldexp(number, 10 * steps)) * kMebibyte;
}

}  // namespace fairshare::slurm
