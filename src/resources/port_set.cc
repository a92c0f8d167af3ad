#include "resources/port_set.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/limits.h"
#include "base/status.h"
#include "resources/amounts.h"

namespace fairshare {

void PortSet::Add(PortRange range) {
  const auto begin = std::ranges::lower_bound(ranges_, range.first - 1, {}, &PortRange::last);
  const auto end = std::ranges::upper_bound(ranges_, range.last + 1, {}, &PortRange::first);
  if (begin != end) {
    range = {std::min(range.first, begin->first), std::max(range.last, (end - 1)->last)};
  }
  ranges_.insert(ranges_.erase(begin, end), range);
}

void PortSet::Remove(PortRange range) {
  const auto begin = std::ranges::lower_bound(ranges_, range.first, {}, &PortRange::last);
  const auto end = std::ranges::upper_bound(ranges_, range.last, {}, &PortRange::first);
  if (begin == end) return;
  const PortRange below{begin->first, range.first - 1};
  const PortRange above{range.last + 1, (end - 1)->last};
  auto gap = ranges_.erase(begin, end);
  if (above.first <= above.last) gap = ranges_.insert(gap, above);
  if (below.first <= below.last) ranges_.insert(gap, below);
}

int64_t PortSet::size() const {
  int64_t ports = 0;
  for (const PortRange range : ranges_) ports += range.last - range.first + 1;
  return ports;
}

absl::StatusOr<std::vector<PortRange>> ParsePorts(absl::string_view text) {
  const auto port = [](absl::string_view digits) {
    return ParseInteger(absl::StripAsciiWhitespace(digits), 1, limits::kHighestPort);
  };
  std::vector<PortRange> ranges;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    const std::vector<absl::string_view> ends =
        absl::StrSplit(item, absl::MaxSplits(absl::StrContains(item, "..") ? ".." : "-", 1));
    ASSIGN_OR_RETURN(const int64_t first, port(ends.front()));
    ASSIGN_OR_RETURN(const int64_t last, port(ends.back()));
    ranges.push_back({static_cast<int>(first), static_cast<int>(last)});
  }
  return ranges;
}

std::string PortsText(const std::vector<PortRange>& ranges) {
  return absl::StrJoin(ranges, ",", [](std::string* out, PortRange range) {
    absl::StrAppend(out, range.first);
    if (range.last != range.first) absl::StrAppend(out, "-", range.last);
  });
}

}  // namespace fairshare
