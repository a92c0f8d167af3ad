#include "base/ranges.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

constexpr size_t kMostDigits = 18;

struct NumberedName {
  explicit NumberedName(absl::string_view name)
      : stem(name.substr(0, name.find_last_not_of("0123456789") + 1)),
        digits(name.substr(stem.size())) {
    if (digits.size() > kMostDigits || !absl::SimpleAtoi(digits, &number)) digits = "";
  }

  absl::string_view stem;
  absl::string_view digits;
  int64_t number = 0;
};

std::string Padded(int64_t number, size_t width) { return absl::StrFormat("%0*d", width, number); }

absl::Status ExpandOne(const std::string& before, absl::string_view rest,
                       std::vector<std::string>& names) {
  const size_t open = rest.find('[');
  if (open == absl::string_view::npos) {
    names.push_back(absl::StrCat(before, rest));
    return names.size() <= limits::kNodes
               ? absl::OkStatus()
               : Invalid("that is more than the limit of ", limits::kNodes, " names");
  }
  const size_t close = rest.find(']', open);
  if (close == absl::string_view::npos) return Invalid(Quoted(rest), " lacks a ]");
  for (const absl::string_view range :
       absl::StrSplit(rest.substr(open + 1, close - open - 1), ',')) {
    const std::vector<absl::string_view> ends = absl::StrSplit(range, absl::MaxSplits('-', 1));
    uint32_t first = 0;
    uint32_t last = 0;
    if (!absl::SimpleAtoi(ends.front(), &first) || !absl::SimpleAtoi(ends.back(), &last) ||
        last < first)
      return Invalid(Quoted(range), " is not a number or a rising range");
    for (int64_t number = first; number <= last; ++number)
      RETURN_IF_ERROR(
          ExpandOne(absl::StrCat(before, rest.substr(0, open), Padded(number, ends.front().size())),
                    rest.substr(close + 1), names));
  }
  return absl::OkStatus();
}

}  // namespace

void RangeList::Add(int64_t first, int64_t last) {
  if (last < first || is_cut_) return;
  if (!ranges_.empty() && first <= ranges_.back().second + 1) {
    ranges_.back().second = std::max(ranges_.back().second, last);
  } else if (ranges_.size() < most_) {
    ranges_.emplace_back(first, last);
  } else {
    is_cut_ = true;
  }
}

std::string RangeList::Text() const {
  return absl::StrJoin(ranges_, ",",
                       [](std::string* out, const auto& range) {
                         absl::StrAppend(out, range.first);
                         if (range.second > range.first) absl::StrAppend(out, "-", range.second);
                       }) +
         (is_cut_ ? ",..." : "");
}

std::string CompressNames(const std::vector<std::string>& names) {
  std::vector<std::string> groups;
  for (size_t next = 0; next < names.size();) {
    const size_t start = next;
    const NumberedName head(names[start]);
    const auto belongs = [&](size_t at) {
      return at < names.size() && !head.digits.empty() && !NumberedName(names[at]).digits.empty() &&
             NumberedName(names[at]).stem == head.stem;
    };
    std::vector<std::string> ranges;
    while (belongs(next)) {
      const NumberedName first(names[next++]);
      int64_t last = first.number;
      for (; belongs(next) &&
             NumberedName(names[next]).digits == Padded(last + 1, first.digits.size());
           ++next)
        ++last;
      ranges.push_back(absl::StrCat(
          first.digits, last == first.number ? "" : "-" + Padded(last, first.digits.size())));
    }
    next = std::max(next, start + 1);
    groups.push_back(next == start + 1
                         ? names[start]
                         : absl::StrCat(head.stem, "[", absl::StrJoin(ranges, ","), "]"));
  }
  return absl::StrJoin(groups, ",");
}

absl::StatusOr<std::vector<std::string>> ExpandNames(absl::string_view text) {
  std::vector<std::string> names;
  bool in_brackets = false;
  for (size_t start = 0, at = 0; at <= text.size(); ++at) {
    const char mark = at < text.size() ? text[at] : ',';
    if (mark == '[' || mark == ']') in_brackets = mark == '[';
    if (at < text.size() && (in_brackets || (mark != ',' && !absl::ascii_isspace(mark)))) continue;
    if (at > start) RETURN_IF_ERROR(ExpandOne("", text.substr(start, at - start), names));
    start = at + 1;
  }
  return names;
}

}  // namespace fairshare
