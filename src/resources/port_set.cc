#include "resources/port_set.h"

#include <algorithm>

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

}  // namespace fairshare
