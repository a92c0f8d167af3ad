// Lists of numbers and of names, written as ranges.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace fairshare {

// "3,10-19". Add them in rising order.
class RangeList {
 public:
  // Beyond so many ranges the text ends in "...".
  explicit RangeList(size_t most) : most_(most) {}

  void Add(int64_t first, int64_t last);
  void Add(int64_t number) { Add(number, number); }
  bool is_cut() const { return is_cut_; }
  std::string Text() const;

 private:
  size_t most_;
  std::vector<std::pair<int64_t, int64_t>> ranges_;
  bool is_cut_ = false;
};

// "gpu[01-03,07],head", which keeps their order.
std::string CompressNames(const std::vector<std::string>& names);
absl::StatusOr<std::vector<std::string>> ExpandNames(absl::string_view text);

}  // namespace fairshare
