// A set of ports, kept as ranges.
#pragma once

#include <vector>

namespace fairshare {

struct PortRange {
  int first = 0;
  int last = 0;  // Inclusive.

  bool operator==(const PortRange&) const = default;
};

class PortSet {
 public:
  void Add(PortRange range);
  void Remove(PortRange range);

  // Sorted, and no two touch.
  const std::vector<PortRange>& ranges() const { return ranges_; }
  bool operator==(const PortSet&) const = default;

 private:
  std::vector<PortRange> ranges_;
};

}  // namespace fairshare
