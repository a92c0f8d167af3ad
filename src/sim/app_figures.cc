#include "sim/app_figures.h"

#include <algorithm>
#include <array>

namespace fairshare {
namespace {

// Keeps very short apps from dominating the slowdown.
constexpr double kShortestRunSeconds = 10;

constexpr double kHour = 3600;
constexpr std::array<double, 12> kWaitBounds = {
    0, 1, 10, 60, 300, 900, kHour, 4 * kHour, 12 * kHour, 24 * kHour, 72 * kHour, 168 * kHour};

}  // namespace

void AppFigures::Add(const v1::App& app, double end) {
  ++apps_;
  preempted_ += app.preempted();
  if (app.state() == v1::APP_STATE_FAILED || app.failed() > 0) ++failed_;
  if (app.state() == v1::APP_STATE_REJECTED) {
    ++rejected_;
  } else if (!app.has_ended()) {
    ++unfinished_;
  }
  if (!app.has_started()) return;
  const double wait = app.started() - app.submitted();
  const double run = (app.has_ended() ? app.ended() : end) - app.started();
  ++started_;
  waits_ += wait;
  longest_wait_ = std::max(longest_wait_, wait);
  turnarounds_ += wait + run;
  slowdowns_ += std::max(1.0, (wait + run) / std::max(run, kShortestRunSeconds));
}

template <typename Message>
void AppFigures::FillWaits(Message& message) const {
  message.set_apps(apps_);
  message.set_preempted(preempted_);
  message.set_mean_wait(Mean(waits_));
  message.set_max_wait(longest_wait_);
  message.set_bounded_slowdown(std::max(1.0, Mean(slowdowns_)));
}

void AppFigures::Fill(v1::Summary& summary) const {
  FillWaits(summary);
  summary.set_never_started(apps_ - rejected_ - started_);
  summary.set_rejected(rejected_);
}

void AppFigures::Fill(v1::Experience& experience) const {
  FillWaits(experience);
  experience.set_not_started(apps_ - started_);
  experience.set_failed(failed_);
  experience.set_unfinished(unfinished_);
  experience.set_mean_turnaround(Mean(turnarounds_));
}

void SpreadWaits(v1::Report& report) {
  const auto band_of = [](double wait) {
    return std::ranges::lower_bound(kWaitBounds, wait) - kWaitBounds.begin();
  };
  std::array<int64_t, kWaitBounds.size() + 1> apps{};
  for (const v1::App& app : report.apps()) {
    if (app.has_started()) ++apps[band_of(app.started() - app.submitted())];
  }
  const double longest = report.summary().max_wait();
  for (ptrdiff_t band = 0; band <= band_of(longest); ++band) {
    v1::WaitBand& out = *report.add_waits();
    out.set_up_to(band == band_of(longest) ? longest : kWaitBounds[band]);
    out.set_apps(apps[band]);
  }
}

}  // namespace fairshare
