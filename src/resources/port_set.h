// A set of ports, kept as ranges.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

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

  int64_t size() const;

  // Sorted, and no two touch.
  const std::vector<PortRange>& ranges() const { return ranges_; }
  bool operator==(const PortSet&) const = default;

 private:
  std::vector<PortRange> ranges_;
};

// "31000-32000,8080", both ways.
absl::StatusOr<std::vector<PortRange>> ParsePorts(absl::string_view text);
std::string PortsText(const std::vector<PortRange>& ranges);

}  // namespace fairshare
