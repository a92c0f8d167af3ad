#include "base/output_pattern.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

constexpr absl::string_view kLettersOfFiles = "jAaitNxu";

struct Placeholder {
  absl::string_view text;
  char letter = 0;
  int width = -1;
};

std::string ReplacePlaceholders(absl::string_view pattern,
                                absl::FunctionRef<std::string(const Placeholder&)> replace) {
  constexpr size_t kMostDigits = 2;
  std::string text;
  for (size_t at = 0; (at = pattern.find('%')) != absl::string_view::npos;) {
    absl::StrAppend(&text, pattern.substr(0, at));
    const size_t letter = std::min(
        {pattern.find_first_not_of("0123456789", at + 1), pattern.size(), at + 1 + kMostDigits});
    Placeholder found{pattern.substr(at, letter + 1 - at),
                      letter < pattern.size() ? pattern[letter] : '\0'};
    if (!absl::SimpleAtoi(pattern.substr(at + 1, letter - at - 1), &found.width)) found.width = -1;
    text += found.letter == '%' ? "%" : replace(found);
    pattern = absl::ClippedSubstr(pattern, letter + 1);
  }
  return absl::StrCat(text, pattern);
}

absl::Status CheckLetters(absl::string_view what, absl::string_view pattern,
                          absl::string_view known) {
  absl::Status status;
  ReplacePlaceholders(pattern, [&](const Placeholder& found) {
    if (!absl::StrContains(known, found.letter))
      status.Update(Invalid(what, Quoted(pattern), " has the unknown placeholder ",
                            Quoted(found.text),
                            "; use %j for the app's id, %i for the index, %t for the attempt, %N "
                            "for the node, %x for the name, %u for the user and %% for %"));
    return "";
  });
  return status;
}

}  // namespace

std::string ExpandPattern(absl::string_view pattern, const PatternValues& values) {
  return ReplacePlaceholders(pattern, [&](const Placeholder& found) -> std::string {
    const auto value = values.find(found.letter);
    if (value == values.end()) return std::string(found.text);
    const std::string& text = value->second;
    if (found.width < 0 || !std::ranges::all_of(text, absl::ascii_isdigit)) return text;
    return found.width == 0
               ? ""
               : std::string(std::max<ptrdiff_t>(0, found.width - std::ssize(text)), '0') + text;
  });
}

bool HasPlaceholder(absl::string_view pattern, char letter) {
  return ExpandPattern(pattern, {{letter, "a"}}) != ExpandPattern(pattern, {{letter, "b"}});
}

bool TellsIndexesApart(absl::string_view pattern) {
  return ExpandPattern(pattern, {{'i', "0"}}) != ExpandPattern(pattern, {{'i', "1"}});
}

absl::Status CheckOutputPattern(absl::string_view pattern, bool several) {
  RETURN_IF_ERROR(CheckLetters("the output file ", pattern, kLettersOfFiles));
  const auto has = [&](char letter) { return HasPlaceholder(pattern, letter); };
  if (!several || has('i') || std::ranges::none_of(std::string("jAat"), has))
    return absl::OkStatus();
  return Invalid("every index would write to the one file ", Quoted(pattern),
                 "; add %i for the index", has('a') ? ", as %a is the app's id" : "");
}

absl::Status CheckVariablePattern(absl::string_view pattern) {
  return CheckLetters("the pattern ", pattern, absl::StrCat(kLettersOfFiles, "rgL"));
}

}  // namespace fairshare
