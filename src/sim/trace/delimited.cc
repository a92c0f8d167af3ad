#include "sim/trace/delimited.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

// Where a field in quotes ends, or 0 if the line does not start with one.
size_t EndOfQuoted(absl::string_view line, absl::string_view delimiter) {
  if (!absl::StartsWith(line, "\"")) return 0;
  for (size_t at = line.find('"', 1); at != absl::string_view::npos; at = line.find('"', at + 2)) {
    const absl::string_view rest = line.substr(at + 1);
    if (rest.empty() || absl::StartsWith(rest, delimiter)) return at + 1;
    if (rest.front() != '"') break;
  }
  return 0;
}

}  // namespace

std::string DelimiterOf(absl::string_view header) {
  static const RE2 kFirstGap(R"(\w"? *([^\w" ]+))");
  std::string delimiter;
  RE2::PartialMatch({header.data(), header.size()}, kFirstGap, &delimiter);
  return delimiter;
}

std::vector<std::string> SplitFields(absl::string_view line, absl::string_view delimiter) {
  std::vector<std::string> fields;
  while (true) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    const size_t quoted = EndOfQuoted(line, delimiter);
    const size_t end = quoted > 0 ? quoted : line.find(delimiter);
    fields.push_back(quoted > 0 ? absl::StrReplaceAll(line.substr(1, end - 2), {{"\"\"", "\""}})
                                : std::string(line.substr(0, end)));
    absl::StripAsciiWhitespace(&fields.back());
    if (end >= line.size()) return fields;
    line.remove_prefix(end + delimiter.size());
  }
}

}  // namespace fairshare
