#include <benchmark/benchmark.h>

#include "absl/strings/str_cat.h"
#include "bench/cluster.h"
#include "scheduler/contention/seizure.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/lifecycle/membership.h"
#include "support/random_cluster.h"

namespace fairshare {

namespace {

// 100,000 allocations of all ages and three priorities, from 300 apps in 29 leaves, fill the nodes.
// A gang in the 30th leaf wants 64 members, of `cpus` each.
void VictimsForAGangOf64(benchmark::State& timer, int node_cpus, double cpus) {
  constexpr int kAllocations = 100'000;
  constexpr int kApps = 300;
  std::vector<std::string> leaves;
  State state(TwoLevels({5, 6}, leaves), {});
  std::vector<Registration> nodes;
  nodes.reserve(kAllocations / node_cpus);
  for (int i = 0; i < kAllocations / node_cpus; ++i)
    nodes.push_back({.node = {.name = absl::StrCat("n", i),
                              .capacity = {{"cpu", node_cpus}, {"memory", node_cpus * 4 * kGi}}}});
  RegisterNodes(state, nodes).IgnoreError();
  ReviewCluster(state);
  std::vector<Request*> requests;
  for (int i = 0; i < kApps; ++i) {
    AppSpec app = BenchApp(leaves[i % (leaves.size() - 1)], 1, 10'000);
    app.settings.priority = i % 7 % 3;
    requests.push_back(SubmitApp(state, app).value()->requests[0].get());
  }
  Dice dice(1);
  std::vector<Node*> with_room;
  for (const auto& [id, node] : state.nodes.by_id())
    with_room.insert(with_room.end(), node_cpus, node.get());
  for (; !with_room.empty(); with_room.pop_back()) {
    state.now += absl::Milliseconds(100);
    std::swap(dice.From(with_room), with_room.back());
    Grant(state, *dice.From(requests), {{with_room.back(), 1}});
  }
  AppSpec gang = BenchApp(leaves.back(), cpus, 64);
  gang.requests[0].placement.gang = true;
  const Request& request = *SubmitApp(state, gang).value()->requests[0];
  state.shares.Work(1'000'000'000);

  for ([[maybe_unused]] const auto round : timer) {
    int64_t work = 0;
    const Underway underway(state);
    const Seizure plan =
        PlanSeizure(state, {request, {.share = true}, nullptr, underway}, 64, work);
    if (plan.count != 64) timer.SkipWithError("no victims were found");
    timer.counters["victims"] = static_cast<double>(plan.victims.size());
  }
}
BENCHMARK_CAPTURE(VictimsForAGangOf64, half_of_a_node_of_16, 16, 8)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(VictimsForAGangOf64, a_sixth_of_a_node_of_50, 50, 8)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(VictimsForAGangOf64, a_whole_node_of_4, 4, 4)->Unit(benchmark::kMillisecond);

}  // namespace

}  // namespace fairshare
