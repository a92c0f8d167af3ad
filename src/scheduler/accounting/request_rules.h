// A queue's defaults and ceilings, applied when a request or a priority is stated.
#pragma once

#include "absl/status/status.h"
#include "resources/kind_table.h"
#include "scheduler/model/queue.h"

namespace fairshare {

absl::Status CheckTimeLimit(const Queue& leaf, const RequestSpec& request);
absl::Status CheckSize(const Queue& leaf, const Quantities& amounts, const KindTable& kinds);
absl::Status CheckPriority(const Queue& leaf, int32_t priority);

}  // namespace fairshare
