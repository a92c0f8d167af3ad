// Percentiles and memory, as counters of a benchmark.
#pragma once

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/time/clock.h"

namespace fairshare {

inline double MillisSince(absl::Time start) {
  return absl::ToDoubleMilliseconds(absl::Now() - start);
}

template <typename Number>
void ReportPercentiles(benchmark::State& timer, std::vector<Number> times,
                       const std::string& unit) {
  std::ranges::sort(times);
  timer.counters["p50_" + unit] = times[times.size() / 2];
  timer.counters["p99_" + unit] = times[times.size() * 99 / 100];
  timer.counters["max_" + unit] = times.back();
}

// Of the whole process so far, so it says most about a benchmark that is run alone.
inline void ReportPeakMemory(benchmark::State& timer) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  timer.counters["peak_MiB"] = static_cast<double>(usage.ru_maxrss) / 1024;
}

}  // namespace fairshare
