#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/duration.h"
#include "base/status.h"
#include "sim/trace/rows.h"

namespace fairshare {
namespace {

enum SwfField : uint8_t {
  kJobNumber = 0,
  kSubmitTime = 1,
  kRunTime = 3,
  kProcessorsGiven = 4,
  kProcessorsAsked = 7,
  kTimeAsked = 8,
  kMemoryAsked = 9,
  kStatus = 10,
  kUserNumber = 11,
  kGroupNumber = 12,
  kQueueNumber = 14,
  kPartitionNumber = 15,
  kSwfFields = 18,
};

constexpr double kBytesPerKilobyte = 1024;

}  // namespace

absl::StatusOr<absl::Duration> LoggedSeconds(double seconds) {
  const absl::StatusOr<absl::Duration> duration = DurationFromSeconds(seconds);
  return duration.ok() ? duration : Invalid("a time is out of range");
}

absl::StatusOr<absl::Duration> LoggedRunTime(double seconds) {
  ASSIGN_OR_RETURN(const absl::Duration run, LoggedSeconds(std::max(0.0, seconds)));
  if (run == absl::ZeroDuration()) return Invalid("no run time");
  return run;
}

absl::StatusOr<Job> ParseSwfRow(absl::string_view row) {
  std::array<absl::string_view, kSwfFields> texts;
  std::array<double, kSwfFields> numbers{};
  std::string spaced(row);
  std::ranges::replace(spaced, '\t', ' ');
  size_t count = 0;
  for (const absl::string_view text : absl::StrSplit(spaced, ' ', absl::SkipEmpty())) {
    if (count < kSwfFields) texts[count] = text;
    ++count;
  }
  // Sites add columns of their own.
  if (count < kSwfFields) return Invalid("the row does not have 18 fields");
  for (const SwfField field :
       {kSubmitTime, kRunTime, kProcessorsGiven, kProcessorsAsked, kTimeAsked, kMemoryAsked}) {
    if (!absl::SimpleAtod(texts[field], &numbers[field]) || !std::isfinite(numbers[field]))
      return Invalid("field ", field + 1, " is not a number");
  }
  const auto known = [&](SwfField field) {
    return std::string(texts[field].front() == '-' ? "" : texts[field]);
  };
  ASSIGN_OR_RETURN(const absl::Duration run, LoggedRunTime(numbers[kRunTime]));
  const double size = numbers[numbers[kProcessorsAsked] > 0 ? kProcessorsAsked : kProcessorsGiven];
  if (size <= 0) return Invalid("no size");
  if (numbers[kSubmitTime] < 0) return Invalid("no submit time");

  Job job{.name = std::string(texts[kJobNumber]),
          .members = static_cast<int64_t>(std::min(std::ceil(size), 0x1p53)),
          .memory_bytes = std::max(0.0, numbers[kMemoryAsked]) * kBytesPerKilobyte,
          .user = known(kUserNumber),
          .group = known(kGroupNumber)};
  ASSIGN_OR_RETURN(job.submit, LoggedSeconds(numbers[kSubmitTime]));
  job.run = run;
  job.is_part = texts[kStatus] == "2" || texts[kStatus] == "3" || texts[kStatus] == "4";
  if (numbers[kTimeAsked] > 0)
    job.limit = LoggedSeconds(numbers[kTimeAsked]).value_or(absl::InfiniteDuration());
  for (const auto& [label, field] :
       {std::pair("queue", kQueueNumber), {"partition", kPartitionNumber}}) {
    if (std::string value = known(field); !value.empty()) job.labels[label] = std::move(value);
  }
  return job;
}

}  // namespace fairshare
