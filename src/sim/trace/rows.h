// One row of a log to a Job. A row that gives none has the reason as its status's message.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sim/trace/trace.h"

namespace fairshare {

absl::StatusOr<Job> ParseSwfRow(absl::string_view row);

class SacctRows {
 public:
  static bool IsHeader(absl::string_view line);
  // Fails if the header lacks a column that a replay needs.
  static absl::StatusOr<SacctRows> FromHeader(absl::string_view header);

  absl::StatusOr<Job> Parse(absl::string_view row) const;

 private:
  class Row;

  absl::flat_hash_map<std::string, size_t> columns_;  // By lowercase name.
  std::vector<std::string> names_;                    // The same, in order.
  std::string delimiter_;
};

// Refuses what is no plausible length of time, which also keeps sums of them in range.
absl::StatusOr<absl::Duration> LoggedSeconds(double seconds);
// The same, but a time that is negative or rounds to nothing is refused too.
absl::StatusOr<absl::Duration> LoggedRunTime(double seconds);

}  // namespace fairshare
