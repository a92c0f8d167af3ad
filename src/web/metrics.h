// /metrics, in Prometheus's text format.
#pragma once

#include <string>

#include "server/meters.h"
#include "web/queue_census.h"

namespace fairshare {

// Those that need no core. `ready` says whether the others are there.
std::string DaemonMetrics(const Meters& meters, bool ready);
absl::StatusOr<std::string> CoreMetrics(Reading& reading, CensusTaker& census_taker);

}  // namespace fairshare
