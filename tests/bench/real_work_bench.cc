// A release and a grant as real agents and users cause them, beside the plainest work there is.
// A trick for speed has to earn its place on these rows.
#include <benchmark/benchmark.h>

#include "absl/strings/str_cat.h"
#include "bench/cluster.h"
#include "support/random_cluster.h"

namespace fairshare {
namespace {

constexpr int kApps = 300;
constexpr int kTurnovers = 500'000;

void Turnover(benchmark::State& timer, bool real, bool core_alone) {
  BenchCluster cluster({5, 6}, 2000);
  for (int i = 0; i < kApps; ++i) {
    const std::string& queue = cluster.leaves()[i % cluster.leaves().size()];
    cluster.Submit(real ? TrainingApp(queue, i) : BenchApp(queue, 1, EndlessCount(kApps)));
  }
  if (real) {
    cluster.Fill({GpuNode()});
  } else {
    cluster.Fill();
  }
  // From then on, each release also has to forget an old allocation.
  for (size_t beat = 0; beat < limits::kEndedAllocations; ++beat) cluster.BeatAndRecord();
  int64_t grants = 0;
  for ([[maybe_unused]] const auto round : timer)
    grants += static_cast<int64_t>(core_alone ? cluster.Beat(true) : cluster.BeatRecordAndReply());
  if (grants != timer.iterations()) timer.SkipWithError("the wrong number of grants was made");
}
BENCHMARK_CAPTURE(Turnover, real_work_core_alone, true, true)->Iterations(kTurnovers);
BENCHMARK_CAPTURE(Turnover, real_work_with_records_and_orders, true, false)->Iterations(kTurnovers);
BENCHMARK_CAPTURE(Turnover, plain_work_core_alone, false, true)->Iterations(kTurnovers);
BENCHMARK_CAPTURE(Turnover, plain_work_with_records_and_orders, false, false)
    ->Iterations(kTurnovers);

}  // namespace
}  // namespace fairshare
