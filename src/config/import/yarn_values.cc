#include "config/import/yarn_values.h"

#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/duration.h"
#include "base/status.h"
#include "base/text.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

// Java's split drops empty parts at the end.
std::vector<std::string> JavaSplit(const std::string& text, char separator) {
  std::vector<std::string> parts = absl::StrSplit(text, separator);
  while (!parts.empty() && parts.back().empty()) parts.pop_back();
  return parts;
}

std::string Trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

absl::StatusOr<double> FindPercent(const std::string& text, const std::string& of) {
  double percent = 0;
  if (RE2::PartialMatch(text, R"((\d+(?:\.\d*)?)\s*%\s*)" + of, &percent)) return percent;
  return Invalid(Quoted(text), " has no percentage", of.empty() ? "" : " of " + of);
}

absl::StatusOr<YarnResources> ParseNamedResources(const std::string& text) {
  YarnResources resources{.in_percent = absl::StrContains(text, '%')};
  for (const std::string& item : JavaSplit(text, ',')) {
    const std::vector<std::string> sides = JavaSplit(item, '=');
    if (sides.size() != 2) return Invalid(Quoted(item), " is not NAME=VALUE");
    const std::string name = Trimmed(sides[0]);
    static const RE2 kName(R"(([\w.-]+/)?[a-zA-Z][\w.-]*)");
    if (name == "memory" || !RE2::FullMatch(name, kName))
      return Invalid(Quoted(name), " cannot be a resource; YARN has memory-mb and vcores");
    if (resources.in_percent) {
      ASSIGN_OR_RETURN(resources.values[name], FindPercent(sides[1], ""));
    } else {
      ASSIGN_OR_RETURN(const int64_t amount, ParseJavaLong(Trimmed(sides[1])));
      resources.values[name] = static_cast<double>(amount);
    }
  }
  return resources;
}

absl::StatusOr<YarnResources> ParsePercentResources(const std::string& lower) {
  const bool is_one = JavaSplit(lower, ',').size() == 1;
  ASSIGN_OR_RETURN(const double memory, FindPercent(lower, is_one ? "" : "memory"));
  ASSIGN_OR_RETURN(const double cores, FindPercent(lower, is_one ? "" : "cpu"));
  return YarnResources{.values = {{kYarnMemory, memory}, {kYarnCores, cores}},
                       .in_percent = true,
                       .percent_of_others = is_one ? std::optional(memory) : std::nullopt};
}

}  // namespace

absl::StatusOr<int64_t> ParseJavaLong(const std::string& text) {
  int64_t number = 0;
  if (absl::SimpleAtoi(text, &number)) return number;
  return Invalid(Quoted(text), " is not a whole number of 64 bits, with no unit");
}

absl::StatusOr<int64_t> ParseJavaInt(const std::string& text) {
  int32_t number = 0;
  if (absl::SimpleAtoi(text, &number)) return number;
  return Invalid(Quoted(text), " is not a whole number up to ",
                 std::numeric_limits<int32_t>::max());
}

absl::StatusOr<double> ParseJavaFloat(const std::string& text) {
  static const RE2 kForm(
      R"(([-+]?(?:NaN|Infinity))|([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|0[xX][\da-fA-F.]+[pP][-+]?\d+))[fFdD]?)");
  std::string word;
  std::string digits;
  double number = 0;
  if (RE2::FullMatch(text, kForm, &word, &digits) && absl::SimpleAtod(word + digits, &number))
    return number + 0.0;  // No negative zero.
  return Invalid(Quoted(text), " is not a number such as 2 or 0.5");
}

absl::StatusOr<bool> ParseJavaBoolean(const std::string& text) {
  return absl::EqualsIgnoreCase(text, "true");
}

absl::StatusOr<absl::Duration> ParseYarnTimeout(const std::string& text) {
  ASSIGN_OR_RETURN(const int64_t seconds, ParseJavaLong(text));
  return DurationFromSeconds(static_cast<double>(std::max<int64_t>(seconds, 0)))
      .value_or(absl::InfiniteDuration());
}

absl::StatusOr<YarnResources> ParseYarnResources(const std::string& text) {
  if (absl::StrContains(text, '=')) return ParseNamedResources(text);
  const std::string lower = absl::AsciiStrToLower(text);
  if (absl::StrContains(text, '%')) return ParsePercentResources(lower);
  static const RE2 kMemory(R"((\d+)(?:\.\d*)?\s*mb)");
  static const RE2 kCores(R"((\d+)(?:\.\d*)?\s*vcores)");
  YarnResources resources;
  for (const auto& [name, form] :
       {std::pair(kYarnMemory, &kMemory), std::pair(kYarnCores, &kCores)}) {
    std::string digits;
    if (!RE2::PartialMatch(lower, *form, &digits))
      return Invalid(Quoted(text), " needs both mb and vcores, as in \"4096 mb, 2 vcores\"");
    ASSIGN_OR_RETURN(const int64_t amount, ParseJavaInt(digits));
    resources.values[name] = static_cast<double>(amount);
  }
  return resources;
}

absl::StatusOr<YarnPolicy> ParseYarnPolicy(const std::string& text) {
  for (const auto& [policy, java_class] :
       {std::pair(Policy::kFair, ".FairSharePolicy"),
        std::pair(Policy::kDrf, ".DominantResourceFairnessPolicy"),
        std::pair(Policy::kFifo, ".FifoPolicy")}) {
    if (absl::EqualsIgnoreCase(text, PolicyName(policy)) || text.ends_with(java_class))
      return YarnPolicy{.policy = policy};
  }
  if (absl::StrContains(text, '.')) return YarnPolicy{.custom_class = text};
  return Invalid(Quoted(text), " is not fair, drf, fifo or the name of a Java class");
}

PeerAcl ParseYarnAcl(const std::string& text) {
  const std::pair<std::string, std::string> halves = absl::StrSplit(text, absl::MaxSplits(' ', 1));
  if (Trimmed(halves.first) == "*" || Trimmed(halves.second) == "*") return {.everybody = true};
  const auto names = [](const std::string& half) {
    std::vector<std::string> list = absl::StrSplit(half, ',', absl::SkipWhitespace());
    std::ranges::transform(list, list.begin(), Trimmed);
    return list;
  };
  return {.users = names(halves.first), .groups = names(halves.second)};
}

}  // namespace fairshare
