// Plays a scenario on a stage. The timeline, the durations and the figures are worked out here, in
// the scenario's own time, so that `simulate` and `drive` agree.
#pragma once

#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "fairshare/v1/report.pb.h"
#include "sim/scenario.h"
#include "sim/stage.h"

namespace fairshare {

struct Progress {
  absl::Duration now;   // Never past the duration in the run's summary.
  double fraction = 0;  // An estimate, from 0 to 1.
  int64_t granted = 0;
};

// `on_progress` is called at every instant, and may be empty.
absl::StatusOr<v1::Report> Play(const Scenario& scenario, Stage& stage,
                                const std::function<void(const Progress&)>& on_progress = {});

}  // namespace fairshare
