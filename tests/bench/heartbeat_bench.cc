#include <benchmark/benchmark.h>

#include "bench/cluster.h"
#include "scheduler/accounting/keys.h"

namespace fairshare {
namespace {

constexpr int kNodes = 2000;
constexpr int kHeartbeats = 1'773'000;
constexpr int kCrowd = 10'000;

void SubmitEvenly(BenchCluster& cluster, int apps) {
  for (int i = 0; i < apps; ++i)
    cluster.Submit(BenchApp(cluster.leaves()[i % cluster.leaves().size()], 1, EndlessCount(apps)));
}

// Each app has a shape of its own, which fits an empty node but not the one CPU that is freed.
void SubmitCrowdThatDoesNotFit(BenchCluster& cluster) {
  for (int i = 0; i < kCrowd; ++i) {
    AppSpec app = BenchApp(cluster.leaves()[i % cluster.leaves().size()], (6000 + i) / 1000.0, 10);
    app.settings.priority = 1;
    cluster.Submit(app);
  }
  cluster.core().ScheduleFully();
  cluster.core().RenewShares();
  cluster.core().ClearChanges();
}

// Otherwise room would be held for the crowd, and soon it would fit.
void HoldNothing(QueueSettings& queue) { queue.contention.hold_after = absl::InfiniteDuration(); }

void TimeBeats(benchmark::State& timer, BenchCluster& cluster, bool release, size_t grants_each) {
  size_t grants = 0;
  for ([[maybe_unused]] const auto round : timer) grants += cluster.Beat(release);
  if (grants != grants_each * timer.iterations())
    timer.SkipWithError("the wrong number of grants was made");
}

void ReleaseAndGrant(benchmark::State& timer, TreeSize size, int apps) {
  BenchCluster cluster(size, kNodes);
  SubmitEvenly(cluster, apps);
  cluster.Fill();
  TimeBeats(timer, cluster, /*release=*/true, 1);
}
BENCHMARK_CAPTURE(ReleaseAndGrant, 5x6_leaves_300_apps, TreeSize{5, 6}, 300)
    ->Iterations(kHeartbeats);
BENCHMARK_CAPTURE(ReleaseAndGrant, 1000_leaves_under_one_parent, TreeSize{1, 1000}, 10'000)
    ->Iterations(kHeartbeats);
BENCHMARK_CAPTURE(ReleaseAndGrant, 10000_apps_in_one_leaf, TreeSize{1, 1}, 10'000)
    ->Iterations(kHeartbeats);

// scripts/instructions counts what this function executes.
[[gnu::noinline]] void CountedBeats(benchmark::State& timer, BenchCluster& cluster) {
  TimeBeats(timer, cluster, /*release=*/true, 1);
}

void ReleaseAndGrantBeside200Nodes(benchmark::State& timer, bool heavy) {
  BenchCluster cluster({5, 6}, kNodes);
  cluster.AddOtherNodes(200, heavy);
  SubmitEvenly(cluster, 300);
  cluster.Fill();
  CountedBeats(timer, cluster);
}
// They end before the silence of the others is noticed.
BENCHMARK_CAPTURE(ReleaseAndGrantBeside200Nodes, plain, false)->Iterations(50'000);
BENCHMARK_CAPTURE(ReleaseAndGrantBeside200Nodes, heavy, true)->Iterations(50'000);

// In each leaf an app that wants four CPUs at a time goes first, so room is held for it.
void ReleaseAndGrantWithHolds(benchmark::State& timer) {
  BenchCluster cluster({5, 6}, kNodes);
  SubmitEvenly(cluster, 300);
  cluster.Fill();
  for (const std::string& leaf : cluster.leaves()) {
    AppSpec large = BenchApp(leaf, 4, 20'000);
    large.settings.priority = 1;

    cluster.Submit(large);
  }
  for ([[maybe_unused]] const auto round : timer) cluster.Beat(/*release=*/true);
  timer.counters["holds"] = static_cast<double>(cluster.core().view().holds.last_id());
}
BENCHMARK(ReleaseAndGrantWithHolds)->Iterations(kHeartbeats);

// The cluster has 32 CPUs for each user. At a limit of 32 every user is at it all the time.
void ReleaseAndGrantFor1000Users(benchmark::State& timer, double cpu_limit) {
  const Limit each{.max = {.amounts = {{"cpu", cpu_limit}}}};
  BenchCluster cluster({5, 6}, kNodes, [&](QueueSettings& queue) {
    if (queue.name == "root" && cpu_limit > 0) queue.limits = {each};
  });
  for (int i = 0; i < 1000; ++i) {
    AppSpec app = BenchApp(cluster.leaves()[i % cluster.leaves().size()], 1, 500'000);
    app.settings.user = std::to_string(i);
    cluster.Submit(app);
  }
  cluster.Fill();
  TimeBeats(timer, cluster, /*release=*/true, 1);
}
BENCHMARK_CAPTURE(ReleaseAndGrantFor1000Users, no_limits, 0)->Iterations(kHeartbeats);
BENCHMARK_CAPTURE(ReleaseAndGrantFor1000Users, some_at_their_limit, 48)->Iterations(kHeartbeats);
BENCHMARK_CAPTURE(ReleaseAndGrantFor1000Users, all_at_their_limit, 32)->Iterations(kHeartbeats);

// Each reload changes every weight and max, and adds or removes a limit on a tenth of the tree.
// The time is that of the reload and the step after it.
void ReloadOf10000BusyQueues(benchmark::State& timer) {
  BenchCluster cluster({100, 100}, kNodes);
  SubmitEvenly(cluster, kCrowd);
  cluster.Fill();
  std::vector<std::string> leaves;
  std::array configs = {TwoLevels({100, 100}, leaves), TwoLevels({100, 100}, leaves)};
  for (size_t i = 0; i < configs[0].root.children.size(); ++i) {
    QueueSpec& parent = configs[0].root.children[i];
    if (i % 10 == 0) parent.settings.limits = {{.max = {.amounts = {{"cpu", 500}}}}};
    for (QueueSpec& leaf : parent.children) {
      ++leaf.settings.weight;
      leaf.settings.max.amounts["cpu"] = 100;
    }
  }
  size_t turn = 0;
  for ([[maybe_unused]] const auto round : timer) {
    if (!cluster.core().Reload(configs[turn++ % 2]).ok())
      timer.SkipWithError("the reload was refused");
    cluster.Beat(/*release=*/true);
  }
}
BENCHMARK(ReloadOf10000BusyQueues)->Iterations(20)->Unit(benchmark::kMillisecond);

void ReleaseAndGrantBehind10000ThatDoNotFit(benchmark::State& timer) {
  BenchCluster cluster({1, 1}, kNodes, HoldNothing);
  SubmitEvenly(cluster, 1);
  cluster.Fill();
  SubmitCrowdThatDoesNotFit(cluster);
  TimeBeats(timer, cluster, /*release=*/true, 1);
}
BENCHMARK(ReleaseAndGrantBehind10000ThatDoNotFit)->Iterations(kHeartbeats);

// With a release the search has to run. Each node frees two CPUs at most, where six are needed.
void NothingFits(benchmark::State& timer, bool release) {
  constexpr int kManyNodes = 20'000;
  BenchCluster cluster({5, 6}, release ? kManyNodes : kNodes);
  cluster.Submit(
      BenchApp(cluster.leaves().front(), 1, int64_t{16} * (release ? kManyNodes : kNodes)));
  cluster.Fill();
  SubmitCrowdThatDoesNotFit(cluster);
  TimeBeats(timer, cluster, release, 0);
}
BENCHMARK_CAPTURE(NothingFits, plain_heartbeat, false)->Iterations(kHeartbeats);
BENCHMARK_CAPTURE(NothingFits, after_a_release, true)->Iterations(40'000);

Quantities SumOverApps(const Queue& queue,
                       const std::vector<std::vector<const App*>>& apps_by_leaf) {
  Quantities usage;
  for (const App* const app : apps_by_leaf[queue.age]) usage += app->totals.usage();
  for (const Queue* const child : queue.children) usage += SumOverApps(*child, apps_by_leaf);
  return usage;
}

// Two children of the root, compared as the search does it and with their usage summed afresh.
void CompareQueues(benchmark::State& timer, bool cached, TreeSize size, int apps) {
  BenchCluster cluster(size, kNodes);
  SubmitEvenly(cluster, apps);
  cluster.Fill();
  const CoreView& view = cluster.core().view();
  std::vector<std::vector<const App*>> apps_by_leaf(view.tree.queues().size() + 1);
  for (const auto& [id, app] : view.apps.by_id())
    apps_by_leaf[app->queue->age].push_back(app.get());
  const auto key_of = [&](const Queue& queue) {
    if (cached) return queue.parts.front()->entry.key();
    const Quantities usage = SumOverApps(queue, apps_by_leaf);
    OrderKey key{.measure = WeightedMeasure(usage, Policy::kDrf, queue.settings.weight, view.tree),
                 .age = queue.age};
    for (const Kind kind : {kCpu, kMemory})
      key.standing =
          std::max(key.standing, static_cast<double>(usage[kind]) * queue.inverse_share[kind]);
    return key;
  };
  const std::vector<Queue*>& rivals = view.tree.root().children;
  for ([[maybe_unused]] const auto round : timer) {
    benchmark::DoNotOptimize(kGoesBefore(key_of(*rivals[0]), key_of(*rivals[1])));
  }
}
BENCHMARK_CAPTURE(CompareQueues, cached_300_apps, true, TreeSize{5, 6}, 300);
BENCHMARK_CAPTURE(CompareQueues, recomputed_300_apps, false, TreeSize{5, 6}, 300);
BENCHMARK_CAPTURE(CompareQueues, cached_10000_apps, true, TreeSize{5, 200}, 10'000);
BENCHMARK_CAPTURE(CompareQueues, recomputed_10000_apps, false, TreeSize{5, 200}, 10'000);

}  // namespace
}  // namespace fairshare
