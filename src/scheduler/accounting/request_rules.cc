#include "scheduler/accounting/request_rules.h"

#include "base/duration.h"
#include "base/status.h"
#include "scheduler/accounting/limits.h"

namespace fairshare {

absl::Status CheckTimeLimit(const Queue& leaf, const RequestSpec& request) {
  const std::optional<absl::Duration>& most = leaf.settings.rules.max_time_limit;
  if (!most || request.time_limit.value_or(absl::InfiniteDuration()) <= *most)
    return absl::OkStatus();
  return Invalid("the time limit is ",
                 request.time_limit ? DurationText(*request.time_limit) : "not set",
                 ", but the max_time_limit of ", leaf.path, " is ", DurationText(*most));
}

absl::Status CheckSize(const Queue& leaf, const Quantities& amounts, const KindTable& kinds) {
  const Bar bar = FindSizeBar(leaf, amounts);
  if (!bar) return absl::OkStatus();
  const Kind kind = bar.kind.value_or(kCpu);
  return Invalid("it needs ", kinds.Text(kind, amounts[kind]), " ", kinds.name(kind),
                 ", but the max_allocation of ", bar.queue->path, " is ",
                 kinds.Text(kind, bar.queue->max_allocation[kind]));
}

absl::Status CheckPriority(const Queue& leaf, int32_t priority) {
  const std::optional<int32_t>& most = leaf.settings.rules.max_priority;
  if (!most || priority <= *most) return absl::OkStatus();
  return Invalid("the priority is ", priority, ", but the max_priority of ", leaf.path, " is ",
                 *most);
}

}  // namespace fairshare
