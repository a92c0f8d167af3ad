// A release and a grant with their records and fair shares: the rows that are run beside YARN, and
// how the cost grows.
#include <benchmark/benchmark.h>

#include <chrono>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "bench/cluster.h"
#include "bench/timing.h"
#include "support/random_cluster.h"

namespace fairshare {
namespace {

struct Scale {
  int nodes = 2000;
  TreeSize tree{5, 6};
  int apps = 300;
  int shapes = 1;
  int node_cpus = 16;
};

// The first is 1 CPU and 4 GiB. The others cover 0.5 to 2 CPUs and 1 to 8 GiB evenly.
NamedAmounts NthShape(int number) {
  if (number == 0) return {{"cpu", 1}, {"memory", 4 * kGi}};
  const auto spread = [&](double step) { return std::fmod(number * step, 1.0); };
  return {{"cpu", std::round(500 + 1500 * spread(0.7548776662)) / 1000},
          {"memory", std::round(1024 + 7168 * spread(0.5698402910)) * 0x1p20}};
}

void Populate(BenchCluster& cluster, const Scale& scale,
              const std::function<void(int, AppSpec&)>& adjust = {}) {
  for (int i = 0; i < scale.apps; ++i) {
    AppSpec app =
        BenchApp(cluster.leaves()[i % cluster.leaves().size()], 1, EndlessCount(scale.apps));
    app.requests[0].resources = NthShape(i % scale.shapes);
    if (adjust) adjust(i, app);
    cluster.Submit(app);
  }
  cluster.Fill(scale.node_cpus);
}

void TimeTurnover(benchmark::State& timer, BenchCluster& cluster) {
  using Clock = std::chrono::steady_clock;
  // From then on, each release also has to forget an old allocation.
  for (size_t beat = 0; beat < limits::kEndedAllocations; ++beat) cluster.BeatAndRecord();
  // A sample of the times, which would otherwise count towards the peak of memory.
  constexpr int kBeatsPerSample = 7;
  std::vector<float> micros;
  micros.reserve(timer.max_iterations / kBeatsPerSample + 1);
  float longest = 0;
  size_t beats = 0;
  size_t grants = 0;
  Clock::time_point last = Clock::now();
  for ([[maybe_unused]] const auto round : timer) {
    grants += cluster.BeatAndRecord();
    const Clock::time_point now = Clock::now();
    const float took =
        std::chrono::duration<float, std::micro>(now - std::exchange(last, now)).count();
    longest = std::max(longest, took);
    if (beats++ % kBeatsPerSample == 0) micros.push_back(took);
  }
  ReportPercentiles(timer, std::move(micros), "us");
  timer.counters["max_us"] = longest;
  timer.counters["grants"] = static_cast<double>(grants);
}

void SideBySide(benchmark::State& timer, const Scale& scale) {
  BenchCluster cluster(scale.tree, scale.nodes);
  Populate(cluster, scale);
  TimeTurnover(timer, cluster);
}
BENCHMARK_CAPTURE(SideBySide, 5x6, Scale{})->Iterations(1'773'000);
BENCHMARK_CAPTURE(SideBySide, 20x50, Scale{.tree = {20, 50}, .apps = 10'000})->Iterations(100'000);
BENCHMARK_CAPTURE(SideBySide, flat, Scale{.tree = {1, 1000}, .apps = 10'000})->Iterations(100'000);

// Three pools of GPU nodes, and commands with time limits from a hundred users under a limit.
void RealWork(benchmark::State& timer) {
  constexpr std::array kModels = {"H100", "A100", "L40S"};
  BenchCluster cluster({5, 6}, 2000, [](QueueSettings& queue) {
    if (queue.name == "root") queue.limits = {{.max = {.amounts = {{"gpu", 400}}}}};
  });
  for (int i = 0; i < 300; ++i) {
    AppSpec app = TrainingApp(cluster.leaves()[i % cluster.leaves().size()], i);
    app.requests[0].selector["gpu_model"] = {kModels.at(i / 30 % kModels.size())};
    cluster.Submit(app);
  }
  std::vector<NodeSpec> kinds;
  for (const char* const model : kModels) kinds.emplace_back(GpuNode()).labels["gpu_model"] = model;
  cluster.Fill(kinds);
  TimeTurnover(timer, cluster);
}
BENCHMARK(RealWork)->Name("SideBySide/real")->Iterations(1'773'000);

// Twenty shapes, apps of four weights, 100 users under a limit, mins, maxes, history and every
// trigger of preemption.
void EverythingOn(benchmark::State& timer) {
  const Scale scale{.shapes = 20};
  BenchCluster cluster(scale.tree, scale.nodes, [](QueueSettings& queue) {
    queue.half_life = absl::Minutes(10);
    queue.contention.min_after = absl::Seconds(5);
    queue.contention.share_after = queue.contention.priority_after = absl::Seconds(30);
    if (queue.name == "root") queue.limits = {{.max = {.amounts = {{"cpu", 400}}}}};
    if (queue.name == "q0") queue.min.amounts["cpu"] = 500;
    if (queue.name == "q5") queue.max.amounts["cpu"] = 1200;
  });
  Populate(cluster, scale, [](int number, AppSpec& app) {
    app.settings.user = absl::StrCat("user", number % 100);
    app.settings.weight = 1 + number % 4;
  });
  TimeTurnover(timer, cluster);
  timer.counters["holds"] = static_cast<double>(cluster.core().view().holds.by_id().size());
  timer.counters["preempted"] = static_cast<double>(cluster.core().view().tree.root().preempted);
}
BENCHMARK(EverythingOn)->Iterations(500'000);

// Each node beats forty times, so every timer of silence falls due.
void Largest(benchmark::State& timer) {
  const Scale scale{.nodes = 100'000, .tree = {100, 100}, .apps = 100'000, .node_cpus = 20};
  BenchCluster cluster(scale.tree, scale.nodes);
  Populate(cluster, scale);
  TimeTurnover(timer, cluster);
  timer.counters["running"] =
      static_cast<double>(cluster.core().view().tree.root().totals.running());
  ReportPeakMemory(timer);
}
BENCHMARK(Largest)->Iterations(4'000'000);

void Growth(benchmark::State& timer, Scale (*scale_at)(int)) {
  SideBySide(timer, scale_at(static_cast<int>(timer.range(0))));
}

Scale WithNodes(int nodes) { return {.nodes = nodes}; }
Scale WithLeaves(int leaves) { return {.tree = {10, leaves / 10}, .apps = 10'000}; }
Scale WithApps(int apps) { return {.apps = apps}; }
Scale WithShapes(int shapes) { return {.apps = 10'000, .shapes = shapes}; }

void Tenfold(benchmark::internal::Benchmark* growth) {
  growth->RangeMultiplier(10)->Iterations(500'000);
}
BENCHMARK_CAPTURE(Growth, nodes, WithNodes)->Apply(Tenfold)->Range(1000, 100'000);
BENCHMARK_CAPTURE(Growth, leaves, WithLeaves)->Apply(Tenfold)->Range(100, 10'000);
BENCHMARK_CAPTURE(Growth, apps, WithApps)->Apply(Tenfold)->Range(1000, 100'000);
BENCHMARK_CAPTURE(Growth, shapes, WithShapes)->Apply(Tenfold)->Range(1, 10'000);

}  // namespace
}  // namespace fairshare
