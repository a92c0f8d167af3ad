// Checks of the input that apps send, and those that nodes share. Nothing here changes anything.
#pragma once

#include "absl/status/statusor.h"
#include "resources/kind_table.h"
#include "scheduler/model/specs.h"

namespace fairshare {

absl::Status CheckOptionalName(absl::string_view what, absl::string_view name);
absl::Status CheckWeight(double weight);
absl::Status CheckAndSort(Selector& selector);
absl::Status CheckLabels(const Labels& labels);
absl::Status CheckGroups(const std::vector<std::string>& groups);
absl::Status CheckAppSettings(const AppSettings& settings);
absl::Status TooManyRequests();

// "r1" for the first.
std::string DefaultRequestName(size_t position);

// The request in the one form that the core keeps: kinds spelled as the table spells them, zero
// amounts left out, selector values sorted.
absl::StatusOr<RequestSpec> CheckedRequest(RequestSpec request, const KindTable& kinds);

// A running sum that cannot overflow, to test against limits::kTotalUnits.
class WideTotal {
 public:
  explicit WideTotal(const Quantities& start) { Add(start, 1); }
  void Add(const Quantities& amounts, int64_t times);
  // `what` is, say, "the cluster's capacity".
  absl::Status Check(absl::string_view what, const KindTable& kinds) const;

 private:
  std::array<__int128_t, kLanes> lanes_{};
};

}  // namespace fairshare
