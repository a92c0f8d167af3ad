#include <benchmark/benchmark.h>

#include "absl/strings/str_cat.h"
#include "bench/cluster.h"
#include "scheduler/planning/victim_search.h"
#include "support/random_cluster.h"
#include "support/scheduler_peer.h"

namespace fairshare {

namespace {

// 100,000 allocations of all ages and three priorities, from 300 apps in 29 leaves, fill the nodes.
// A gang in the 30th leaf wants 64 members, of `cpus` each.
void VictimsForAGangOf64(benchmark::State& timer, int node_cpus, double cpus) {
  constexpr int kAllocations = 100'000;
  constexpr int kApps = 300;
  std::vector<std::string> leaves;
  Scheduler core(TwoLevels({5, 6}, leaves), {});
  std::vector<Registration> nodes;
  nodes.reserve(kAllocations / node_cpus);
  for (int i = 0; i < kAllocations / node_cpus; ++i)
    nodes.push_back({.node = {.name = absl::StrCat("n", i),
                              .capacity = {{"cpu", node_cpus}, {"memory", node_cpus * 4 * kGi}}}});
  core.Register(nodes).IgnoreError();
  core.WorkOnShares();
  std::vector<Request*> requests;
  for (int i = 0; i < kApps; ++i) {
    AppSpec app = BenchApp(leaves[i % (leaves.size() - 1)], 1, 10'000);
    app.settings.priority = i % 7 % 3;
    requests.push_back(core.Submit(app).value()->requests[0].get());
  }
  Dice dice(1);
  std::vector<Node*> with_room;
  for (const auto& [id, node] : core.view().nodes.by_id())
    with_room.insert(with_room.end(), node_cpus, node.get());
  for (; !with_room.empty(); with_room.pop_back()) {
    core.AdvanceTo(core.view().now + absl::Milliseconds(100));
    std::swap(dice.From(with_room), with_room.back());
    SchedulerPeer(core).executor.Grant(*dice.From(requests), {{with_room.back(), 1}});
  }
  AppSpec gang = BenchApp(leaves.back(), cpus, 64);
  gang.requests[0].placement.gang = true;
  const Request& request = *core.Submit(gang).value()->requests[0];
  core.RenewShares();
  const PlanningView view = SchedulerPeer(core).planning;

  for ([[maybe_unused]] const auto round : timer) {
    int64_t work = 0;
    const PendingPreemptions pending(view);
    // The planner looks at a sample of the nodes, and at four times as many after each failure.
    Preemption plan;
    for (Claimant claimant{request, {.share = true}, nullptr, pending};
         plan.count == 0 && claimant.most_nodes < int64_t{4} * kAllocations;
         claimant.most_nodes *= 4)
      plan = FindVictims(view, claimant, 64, work);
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
