// Numbers, amounts, lists of them, ports and durations: what is accepted is in range, and reads
// back as it is printed.
#include "resources/amounts.h"

#include <cmath>

#include "base/duration.h"
#include "fuzz/promises.h"
#include "fuzz/targets.h"
#include "sim/ranges.h"

namespace fairshare::fuzz {
namespace {

absl::Status TryInteger(const std::string& text) {
  constexpr int64_t kMost = int64_t{1} << 53;
  const absl::StatusOr<int64_t> integer = ParseInteger(text, -kMost, kMost);
  if (!integer.ok()) return CheckRefusal(integer.status());
  ASSIGN_OR_RETURN(const double number, ParseNumber(text));
  return Promise(static_cast<double>(*integer) == number && std::abs(*integer) <= kMost,
                 "the integer is ", *integer);
}

absl::Status TryAmount(const std::string& text, Unit unit) {
  const absl::StatusOr<double> amount = ParseAmount(text, unit);
  if (!amount.ok()) return CheckRefusal(amount.status());
  // The core keeps an amount by name, and puts it into a lane again and again.
  const KindTable kinds;
  const Kind kind = unit == Unit::kBytes ? kMemory : kCpu;
  ASSIGN_OR_RETURN(const Quantities lanes, kinds.ToQuantities({{kinds.name(kind), *amount}}));
  ASSIGN_OR_RETURN(const Quantities again, kinds.ToQuantities(kinds.ToNamed(lanes)));
  RETURN_IF_ERROR(Promise(lanes == again && lanes[kind] >= 0 && lanes[kind] < limits::kTotalUnits,
                          lanes[kind], " comes back as ", again[kind]));
  // Sizes are printed to a hundredth of their unit, which can round them up to the limit.
  if (lanes[kind] > limits::kTotalUnits / 100 * 99) return absl::OkStatus();
  const std::string printed = FormatAmount(*amount, unit);
  ASSIGN_OR_RETURN(const double read, ParseAmount(printed, unit));
  return Promise(std::abs(read - *amount) <= *amount * (unit == Unit::kBytes ? 0.006 : 2e-12),
                 *amount, " is printed as ", printed);
}

absl::Status TryList(const std::string& text) {
  const KindTable kinds;
  const absl::StatusOr<NamedAmounts> list = kinds.ParseList(text);
  return list.ok() ? kinds.ToQuantities(*list).status() : CheckRefusal(list.status());
}

absl::Status TryPorts(const std::string& text) {
  const absl::StatusOr<std::vector<PortRange>> ports = ParsePorts(text);
  if (!ports.ok()) return CheckRefusal(ports.status());
  ASSIGN_OR_RETURN(const std::vector<PortRange> read, ParsePorts(PortsText(*ports)));
  return Promise(read == *ports, "the ports are printed as ", PortsText(*ports));
}

absl::Status TryDurations(const std::string& text) {
  const auto range = ParseRange<absl::Duration>(text, ParseDuration);
  if (!range.ok()) return CheckRefusal(range.status());
  RETURN_IF_ERROR(Promise(
      range->low >= absl::ZeroDuration() && range->high <= absl::Hours(24 * limits::kDurationDays),
      "the duration is out of range"));
  const std::string printed = DurationText(range->high);
  ASSIGN_OR_RETURN(const absl::Duration read, ParseDuration(printed));
  // The worst case is a day and 59 minutes, which is printed as "1d".
  return Promise(absl::AbsDuration(read - range->high) <= range->high / 24,
                 "the duration is printed as ", printed);
}

}  // namespace

absl::Status TryAmounts(const std::string& input) {
  RETURN_IF_ERROR(CheckPrintable(Quoted(input)));
  RETURN_IF_ERROR(TryInteger(input));
  RETURN_IF_ERROR(TryAmount(input, Unit::kCount));
  RETURN_IF_ERROR(TryAmount(input, Unit::kBytes));
  RETURN_IF_ERROR(TryList(input));
  RETURN_IF_ERROR(TryPorts(input));
  return TryDurations(input);
}

}  // namespace fairshare::fuzz
