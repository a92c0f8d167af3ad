#include "sim/tally.h"

#include <algorithm>

namespace fairshare {
namespace {

// Keeps very short apps from dominating the slowdown.
constexpr double kShortestRunSeconds = 10;

void SummarizeWaits(const v1::Report& report, v1::Summary& summary) {
  double waits = 0;
  double slowdowns = 0;
  double started = 0;
  for (const v1::App& app : report.apps()) {
    if (app.state() == v1::APP_STATE_REJECTED) continue;
    if (!app.has_started()) {
      summary.set_never_started(summary.never_started() + 1);
      continue;
    }
    const double wait = app.started() - app.submitted();
    const double run = (app.has_ended() ? app.ended() : summary.duration()) - app.started();
    waits += wait;
    slowdowns += std::max(1.0, (wait + run) / std::max(run, kShortestRunSeconds));
    summary.set_max_wait(std::max(summary.max_wait(), wait));
    ++started;
  }
  summary.set_bounded_slowdown(1);
  if (started == 0) return;
  summary.set_mean_wait(waits / started);
  summary.set_bounded_slowdown(slowdowns / started);
}

}  // namespace

void Tally::AdvanceTo(absl::Duration now) {
  const double seconds = absl::ToDoubleSeconds(now - std::exchange(now_, now));
  for (const Kind kind : capacity_.Kinds()) {
    usage_seconds_[kind] += static_cast<double>(usage_[kind]) * seconds;
    capacity_seconds_[kind] += static_cast<double>(capacity_[kind]) * seconds;
  }
}

void Tally::Summarize(const KindTable& kinds, v1::Report& report) const {
  v1::Summary& summary = *report.mutable_summary();
  summary.set_apps(report.apps_size());
  summary.set_granted(granted_);
  for (const v1::App& app : report.apps())
    summary.set_preempted(summary.preempted() + app.preempted());
  summary.set_duration(absl::ToDoubleSeconds(now_));
  SummarizeWaits(report, summary);
  for (Kind kind = 0; kind < kinds.size(); ++kind) {
    const bool over_time = capacity_seconds_[kind] > 0;
    if (!over_time && capacity_[kind] == 0) continue;
    const double utilization =
        over_time ? usage_seconds_[kind] / capacity_seconds_[kind]
                  : static_cast<double>(usage_[kind]) / static_cast<double>(capacity_[kind]);
    (*summary.mutable_utilization_by_kind())[kinds.name(kind)] = utilization;
    summary.set_utilization(std::max(summary.utilization(), utilization));
  }
}

}  // namespace fairshare
