#include "base/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "base/limits.h"
#include "base/status.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

constexpr size_t kLongestQuote = 80;

// Also false for broken UTF-8, and for the marks that reverse the direction of a line.
bool IsPlain(absl::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isprint)) return true;
  static const RE2 kPlain(R"([^\p{Cc}\p{Cs}\x{2028}-\x{202E}\x{2066}-\x{2069}]*)");
  return RE2::FullMatch({text.data(), text.size()}, kPlain);
}

size_t EditDistance(absl::string_view from, absl::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(to[i]);
      const size_t best = std::min({row[i] + 1, row[i + 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[i + 1], best);
    }
  }
  return row.back();
}

}  // namespace

std::string Printable(absl::string_view text) {
  return IsPlain(text) ? std::string(text) : absl::CHexEscape(text);
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("\"", Printable(text.substr(0, kLongestQuote)),
                      text.size() > kLongestQuote ? "...\"" : "\"");
}

absl::Status CheckName(absl::string_view what, absl::string_view name) {
  if (name.empty()) return Invalid(what, " is empty");
  if (name.size() > limits::kNameBytes) {
    return Invalid(what, " is longer than the limit of ", limits::kNameBytes, " bytes");
  }
  if (!IsPlain(name)) {
    return Invalid(what, " ", Quoted(name), " has a control character or is not UTF-8");
  }
  return absl::OkStatus();
}

std::string Suggestion(absl::string_view word, const std::vector<std::string>& known) {
  if (known.empty()) return "";
  word = word.substr(0, kLongestQuote);
  const std::string nearest = std::ranges::min(known, {}, [&](const std::string& choice) {
    // An abbreviation is nearer than its length suggests: "mem" means "memory", not "cpu".
    return word.size() > 2 && choice.starts_with(std::string(word)) ? 1
                                                                    : EditDistance(word, choice);
  });
  return absl::StrCat("; did you mean ", Quoted(nearest), "?");
}

std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Composed(absl::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return std::string(text);
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                   static_cast<utf8proc_ssize_t>(text.size()), &bytes, UTF8PROC_COMPOSE);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(bytes, std::free);
  return size < 0 ? std::string(text) : std::string(bytes, bytes + size);
}

bool IsUtf8(absl::string_view text) {
  // With no room for the result, it only counts.
  return std::ranges::all_of(text, absl::ascii_isascii) ||
         utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                            static_cast<utf8proc_ssize_t>(text.size()), nullptr, 0,
                            UTF8PROC_STABLE) >= 0;
}

}  // namespace fairshare
