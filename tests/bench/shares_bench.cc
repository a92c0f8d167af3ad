#include <benchmark/benchmark.h>

#include "absl/strings/str_cat.h"
#include "bench/cluster.h"
#include "support/random_cluster.h"

namespace fairshare {
namespace {

// An even split gives each of the 10,000 leaves 64 CPUs, 256 GiB, 640 GiB of disk and 8 GPUs.
const NodeSpec& WholeCluster() {
  static const NodeSpec kNode{.name = "all",
                              .capacity = {{"cpu", 640'000},
                                           {"memory", 2'560'000 * kGi},
                                           {"disk", 6'400'000 * kGi},
                                           {"gpu", 80'000}}};
  return kNode;
}

void AddBounds(Dice& dice, QueueSpec& queue, int leaves_below) {
  if (dice.OneIn(4)) queue.settings.min.amounts["cpu"] = leaves_below * dice.Between(4, 64);
  if (dice.OneIn(4))
    queue.settings.max.amounts = {{"cpu", leaves_below * dice.Between(64, 128)},
                                  {"gpu", leaves_below * dice.Between(2, 16)}};
  for (QueueSpec& child : queue.children) AddBounds(dice, child, 1);
}

RequestSpec VariedRequest(Dice& dice, int ordinal, bool mixed) {
  RequestSpec request{
      .name = absl::StrCat("r", ordinal),
      .number = mixed && !dice.OneIn(3) ? dice.Between(1, 40) : 2000,
      .resources = {{"cpu", dice.Between(1, 8)}, {"memory", dice.Between(1, 32) * kGi}}};
  if (!mixed || dice.OneIn(2)) request.resources["disk"] = dice.Between(1, 80) * kGi;
  if (!mixed || dice.OneIn(3)) request.resources["gpu"] = 1;
  return request;
}

// The whole refresh: reading the tree, filling, publishing and moving every key.
void AllFairShares(benchmark::State& timer, TreeSize size, bool mixed) {
  Dice dice(1);
  std::vector<std::string> leaves;
  Config config = TwoLevels(size, leaves);
  for (QueueSpec& parent : config.root.children) {
    if (mixed) AddBounds(dice, parent, size.leaves_each);
  }
  Scheduler core(config);
  absl::Status status = core.Register({{.node = WholeCluster()}});
  for (const std::string& leaf : leaves) {
    AppSpec app{.settings = {.name = "app", .user = "user"}, .queue = leaf};
    for (int i = mixed ? dice.Between(1, 3) : 1; i > 0; --i)
      app.requests.push_back(VariedRequest(dice, i, mixed));
    status.Update(core.Submit(app).status());
  }
  if (!status.ok()) timer.SkipWithError(status.ToString().c_str());
  core.RenewShares();
  for ([[maybe_unused]] const auto round : timer) core.RenewShares();
}
BENCHMARK_CAPTURE(AllFairShares, 100x100_leaves_endless, TreeSize{100, 100}, false)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(AllFairShares, 10000_flat_endless, TreeSize{1, 10'000}, false)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(AllFairShares, 100x100_leaves_mixed, TreeSize{100, 100}, true)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(AllFairShares, 10000_flat_mixed, TreeSize{1, 10'000}, true)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace fairshare
