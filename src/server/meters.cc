#include "server/meters.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <map>

#include "absl/strings/ascii.h"
#include "api/enum_names.h"
#include "base/version.h"
#include "fairshare/v1/event_service.pb.h"

namespace fairshare {

struct Meters::Series {
  using Buckets = prometheus::Histogram::BucketBoundaries;

  Series() {
    NewGauge("fairshare_build_info", "1, with the release as a label.", {{"version", Version()}})
        .Set(1);
    NewGauge("process_start_time_seconds", "When the daemon started, since 1970.")
        .SetToCurrentTime();
    reload_worked.Set(1);
    // Each is there from the start, or `increase` would miss the first of its kind.
    auto& refused = Counters("fairshare_refusals_total", "Calls that were refused, by gRPC code.");
    using enum absl::StatusCode;
    for (const absl::StatusCode code :
         {kInvalidArgument, kNotFound, kAlreadyExists, kPermissionDenied, kResourceExhausted,
          kFailedPrecondition, kAborted, kOutOfRange, kUnavailable, kUnauthenticated, kUnknown})
      refusals[code] = &refused.Add({{"code", absl::AsciiStrToLower(StatusCodeToString(code))}});
    auto& happened = Counters("fairshare_events_total", "Events, by type.");
    for (int type = 1; type <= v1::EventType_MAX; ++type) {
      events[type] = &happened.Add({{"type", ShortName(*v1::EventType_descriptor(), type, "_")}});
    }
  }

  prometheus::Family<prometheus::Counter>& Counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  prometheus::Gauge& NewGauge(const char* name, const char* help,
                              const prometheus::Labels& labels = {}) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add(labels);
  }
  prometheus::Histogram& NewHistogram(const char* name, const char* help, const Buckets& buckets) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry).Add({}, buckets);
  }

  const Buckets short_times = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                               0.025,  0.05,    0.1,    0.25,  1,      5};
  prometheus::Registry registry;
  prometheus::Histogram& steps = NewHistogram(
      "fairshare_loop_duration_seconds", "How long a step of the scheduler takes.", short_times);
  prometheus::Histogram& commits = NewHistogram(
      "fairshare_commit_duration_seconds", "How long a write to the store takes.", short_times);
  prometheus::Histogram& waits =
      NewHistogram("fairshare_app_wait_seconds", "From an app's submission to its first grant.",
                   {0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86'400, 604'800});
  prometheus::Counter& grants = Counters("fairshare_grants_total", "Allocations granted.").Add({});
  prometheus::Counter& preemptions =
      Counters("fairshare_preemptions_total", "Allocations preempted.").Add({});
  prometheus::Gauge& reload_worked =
      NewGauge("fairshare_config_last_reload_successful",
               "0 if the last reload of the queue file failed, else 1.");
  std::map<absl::StatusCode, prometheus::Counter*> refusals;
  std::map<int, prometheus::Counter*> events;
};

Meters::Meters() : series_(std::make_unique<Series>()) {}
Meters::~Meters() = default;

void Meters::TimeStep(absl::Duration took) { series_->steps.Observe(absl::ToDoubleSeconds(took)); }

void Meters::TimeCommit(absl::Duration took) {
  series_->commits.Observe(absl::ToDoubleSeconds(took));
}

void Meters::TimeWait(absl::Duration waited) {
  series_->waits.Observe(absl::ToDoubleSeconds(waited));
}

void Meters::CountAllocations(int64_t granted, int64_t preempted) {
  series_->grants.Increment(static_cast<double>(granted));
  series_->preemptions.Increment(static_cast<double>(preempted));
}

void Meters::CountEvent(int type) { series_->events.at(type)->Increment(); }

void Meters::CountRefusal(const absl::Status& status) {
  if (status.ok()) return;
  const auto& refusals = series_->refusals;
  refusals.at(refusals.contains(status.code()) ? status.code() : absl::StatusCode::kUnknown)
      ->Increment();
}

void Meters::NoteReload(bool worked) { series_->reload_worked.Set(worked ? 1 : 0); }

std::vector<prometheus::MetricFamily> Meters::Collect() const {
  return series_->registry.Collect();
}

}  // namespace fairshare
