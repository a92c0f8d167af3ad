#include "resources/amounts.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

constexpr absl::string_view kSizePrefixes = "KMGTPE";

struct NumberAndSuffix {
  double number = 0;
  std::string suffix;
};

absl::StatusOr<NumberAndSuffix> Split(absl::string_view text) {
  if (text.find(',') != absl::string_view::npos) {
    return Invalid(Quoted(text), " has a comma; write decimals as 0.5 and thousands as 1000");
  }
  static const RE2 kForm(
      R"(\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)[\s\x{A0}]*([a-zA-Z]*)\s*)");
  std::string digits;
  NumberAndSuffix parts;
  if (!RE2::FullMatch({text.data(), text.size()}, kForm, &digits, &parts.suffix) ||
      !absl::SimpleAtod(digits, &parts.number)) {
    return Invalid(Quoted(text), " is not a number");
  }
  return parts;
}

absl::StatusOr<double> ToBytes(absl::string_view text, const NumberAndSuffix& parts) {
  if (parts.suffix.empty()) {
    if (parts.number == 0) return 0;
    return Invalid("the size ", Quoted(text), " needs a unit, as in 512Mi, 8Gi or 10GB");
  }
  if (parts.suffix == "m") {
    return Invalid("the size ", Quoted(text), " could mean megabytes or thousandths; use Mi or MB");
  }
  const std::string upper = absl::AsciiStrToUpper(parts.suffix);
  absl::string_view prefix = absl::StripSuffix(upper, "B");
  if (prefix.empty()) return parts.number;
  const double base = absl::ConsumeSuffix(&prefix, "I") ? 1024 : 1000;
  const size_t position = kSizePrefixes.find(prefix);
  if (prefix.size() != 1 || position == absl::string_view::npos) {
    return Invalid("the size ", Quoted(text), " has an unknown unit; use B, Ki, Mi, Gi, Ti, Pi, ",
                   "or KB, MB, GB, TB, PB");
  }
  const double bytes = parts.number * std::pow(base, position + 1);
  return bytes < 1 ? bytes : std::round(bytes);
}

absl::StatusOr<double> ToCount(absl::string_view text, const NumberAndSuffix& parts) {
  if (parts.suffix.empty()) return parts.number;
  if (parts.suffix == "m") return parts.number / 1000;
  return Invalid(Quoted(text), " is not a count such as 2, 0.5 or 500m; a kind that is measured ",
                 "in bytes must be declared so under `resources` in the queue file");
}

std::string WithoutTrailingZeros(std::string number) {
  number.erase(number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.pop_back();
  return number;
}

}  // namespace

absl::StatusOr<double> ParseNumber(absl::string_view text) {
  ASSIGN_OR_RETURN(const NumberAndSuffix parts, Split(text));
  if (!parts.suffix.empty()) return Invalid(Quoted(text), " is not a number");
  if (!std::isfinite(parts.number)) return Invalid(Quoted(text), " is too large");
  return parts.number;
}

absl::StatusOr<int64_t> ParseInteger(absl::string_view text, int64_t least, int64_t most) {
  ASSIGN_OR_RETURN(const double number, ParseNumber(text));
  if (number != std::floor(number)) return Invalid(Quoted(text), " is not a whole number");
  if (number < static_cast<double>(least)) return Invalid(Quoted(text), " is below ", least);
  if (number > static_cast<double>(most))
    return Invalid(Quoted(text), " is above the limit of ", most);
  return static_cast<int64_t>(number);
}

absl::StatusOr<double> ParseAmount(absl::string_view text, Unit unit) {
  ASSIGN_OR_RETURN(const NumberAndSuffix parts, Split(text));
  if (parts.number < 0) return Invalid("the amount ", Quoted(text), " is negative");
  ASSIGN_OR_RETURN(const double amount,
                   unit == Unit::kBytes ? ToBytes(text, parts) : ToCount(text, parts));
  RETURN_IF_ERROR(ToLaneUnits(amount, unit).status());
  return amount;
}

absl::StatusOr<int64_t> ParseSize(const std::string& text) {
  ASSIGN_OR_RETURN(const double bytes, ParseAmount(text, Unit::kBytes));
  return ToLaneUnits(bytes, Unit::kBytes);
}

std::string FormatAmount(double amount, Unit unit) {
  if (unit == Unit::kCount) return WithoutTrailingZeros(absl::StrFormat("%.3f", amount));
  if (amount == 0) return "0";
  std::string suffix = "B";
  for (const char prefix : kSizePrefixes) {
    if (std::abs(amount) < 1024) break;
    amount /= 1024;
    suffix = {prefix, 'i'};
  }
  return WithoutTrailingZeros(absl::StrFormat("%.2f", amount)) + suffix;
}

absl::StatusOr<int64_t> ToLaneUnits(double amount, Unit unit) {
  if (std::isnan(amount)) return Invalid("the amount is not a number");
  if (amount < 0) return Invalid("the amount ", amount, " is negative");
  const double units = amount * LaneUnitsPerAmount(unit);
  if (units >= static_cast<double>(limits::kTotalUnits)) {
    return Invalid("the amount ", amount, " is above the limit of 2^62 ",
                   unit == Unit::kBytes ? "bytes" : "thousandths");
  }
  const double whole = std::round(units);
  // The slack forgives binary fractions: 11.3 x 1000 is not exactly 11300.
  if (std::abs(units - whole) > units * 1e-12) {
    return Invalid("the amount ", amount, " is finer than ",
                   unit == Unit::kBytes ? "a byte" : "a thousandth");
  }
  return static_cast<int64_t>(whole);
}

}  // namespace fairshare
