#include "sim/tally.h"

#include <algorithm>

#include "sim/app_figures.h"

namespace fairshare {

void Tally::AdvanceTo(absl::Duration now) {
  const double seconds = absl::ToDoubleSeconds(now - std::exchange(now_, now));
  for (const Kind kind : capacity_.Kinds()) {
    usage_seconds_[kind] += static_cast<double>(usage_[kind]) * seconds;
    capacity_seconds_[kind] += static_cast<double>(capacity_[kind]) * seconds;
  }
}

void Tally::AddPreempted(const Quantities& amounts, absl::Duration ran) {
  for (const Kind kind : amounts.Kinds())
    preempted_hours_[kind] += static_cast<double>(amounts[kind]) * absl::ToDoubleHours(ran);
}

void Tally::Summarize(const KindTable& kinds, v1::Report& report) const {
  v1::Summary& summary = *report.mutable_summary();
  summary.set_granted(granted_);
  summary.set_duration(absl::ToDoubleSeconds(now_));
  AppFigures figures;
  for (const v1::App& app : report.apps()) figures.Add(app, summary.duration());
  figures.Fill(summary);
  for (Kind kind = 0; kind < kinds.size(); ++kind) {
    if (preempted_hours_[kind] > 0)
      (*summary.mutable_preempted_hours())[kinds.name(kind)] =
          preempted_hours_[kind] / LaneUnitsPerAmount(kinds.unit(kind));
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
