// Amounts as users see them, in cores, bytes and counts: reading, printing and range checks.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace fairshare {

enum class Unit : uint8_t { kCount, kBytes };

// Kind name to cores, bytes or count. This is how resources look outside the core's lanes.
using NamedAmounts = std::map<std::string, double>;

// A plain decimal number. Refuses "0,5", "nan" and "0x10".
absl::StatusOr<double> ParseNumber(absl::string_view text);

absl::StatusOr<int64_t> ParseInteger(absl::string_view text, int64_t least, int64_t most);

// "2", "0.5" and "500m" for counts; "512Mi", "1.5 GiB" and "10GB" for sizes.
absl::StatusOr<double> ParseAmount(absl::string_view text, Unit unit);

// A size, in whole bytes.
absl::StatusOr<int64_t> ParseSize(const std::string& text);

// "0.5" or "1.5Gi".
std::string FormatAmount(double amount, Unit unit);

// To bytes or thousandths, refusing what a lane cannot hold exactly.
absl::StatusOr<int64_t> ToLaneUnits(double amount, Unit unit);

constexpr double LaneUnitsPerAmount(Unit unit) { return unit == Unit::kBytes ? 1 : 1000; }

}  // namespace fairshare
