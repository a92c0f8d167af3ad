#include <algorithm>

#include "absl/strings/str_cat.h"
#include "scheduler/packing_program.h"
#include "scheduler/sliver_filling.h"
#include "support/core_test.h"
#include "support/random_cluster.h"
#include "support/seeds.h"

namespace fairshare {
namespace {

struct Workload {
  Config config;
  std::vector<NodeSpec> nodes = {
      {.name = "n", .capacity = {{"cpu", 60}, {"memory", 120 * kGi}, {"gpu", 12}}}};
  std::vector<AppSpec> apps;
};

Workload RandomWorkload(Dice& dice, int extra_kinds) {
  Workload workload;
  std::vector<std::string> leaves;
  workload.config = RandomConfig(dice, leaves);
  for (int kind = 0; kind < extra_kinds; ++kind)
    workload.nodes[0].capacity[absl::StrCat("k", kind)] = 40;
  for (size_t i = 0; i < std::min<size_t>(leaves.size() + 2, 8); ++i) {
    for (RequestSpec& request : workload.apps.emplace_back(RandomApp(dice, leaves)).requests) {
      request.selector.clear();
      request.command = nullptr;  // It would be given the kinds that it leaves out.
      if (extra_kinds > 0)
        request.resources[absl::StrCat("k", dice.Below(extra_kinds))] = dice.Between(1, 3);
    }
  }
  return workload;
}

std::unique_ptr<Scheduler> WithShares(const Workload& workload) {
  auto core = std::make_unique<Scheduler>(workload.config);
  for (const NodeSpec& node : workload.nodes) EXPECT_TRUE(IsOk(core->Register({{.node = node}})));
  for (const AppSpec& app : workload.apps) EXPECT_TRUE(IsOk(core->Submit(app)));
  core->RenewShares();
  return core;
}

double FractionOf(const CoreView& view, const Contender& contender, Kind kind) {
  return static_cast<double>(contender.fair_share[kind]) * view.tree.scale()[kind];
}

void ExpectSharesOfSlivers(const Workload& workload, double sliver, double tolerance) {
  const auto core = WithShares(workload);
  const CoreView& view = core->view();
  for (const auto& [contender, share] : FillInSlivers(view, sliver)) {
    for (const Kind kind : view.tree.capacity_kinds()) {
      ASSERT_NEAR(FractionOf(view, *contender, kind), share[kind], tolerance)
          << contender->queue->path << " " << (contender->is_user() ? *contender->user : "") << ", "
          << view.kinds.name(kind);
    }
  }
}

TEST(FairShares, AgreeWithSliverFilling) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    ExpectSharesOfSlivers(RandomWorkload(dice, seed % 6 == 0 ? 4 : 0), 2e-4, 0.003);
  }
}

Workload WorkloadInPools(Dice& dice, bool has_one_kind) {
  Workload workload = RandomWorkload(dice, 0);
  workload.nodes.clear();
  for (const char* const model : {"a", "b", "c", "d"}) {
    const double cpus = 12 * dice.Between(1, 4);
    workload.nodes.push_back({.name = model,
                              .capacity = {{"cpu", cpus},
                                           {"memory", cpus * dice.Pick({1, 2, 4}) * kGi},
                                           {"gpu", dice.Pick({4, 8})}},
                              .labels = {{"model", model}}});
  }
  for (AppSpec& app : workload.apps) {
    for (RequestSpec& request : app.requests) {
      if (has_one_kind) request.resources = {{"cpu", dice.Between(1, 4)}};
      for (int models = dice.Between(0, 3); models > 0; --models)
        request.selector["model"].push_back(dice.From(workload.nodes).name);
    }
  }
  return workload;
}

TEST(FairShares, InPoolsAgreeWithSliverFilling) {
  for (uint64_t seed = 0; seed < Scaled(60); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    ExpectSharesOfSlivers(WorkloadInPools(dice, seed % 2 == 0), 1e-3, 0.01);
  }
}

TEST(FairShares, InPoolsCanBePackedExactlyWithOneKindAndNearlyWithSeveral) {
  constexpr int kSeeds = 200;
  double sum = 0;
  double least = 1;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    EXPECT_GT(PackablePartOfShares(WithShares(WorkloadInPools(dice, true))->view()), 0.9999)
        << seed;
    const double part = PackablePartOfShares(WithShares(WorkloadInPools(dice, false))->view());
    sum += part;
    least = std::min(least, part);
  }
  EXPECT_GT(sum / kSeeds, 0.97);
  EXPECT_GT(least, 0.69);
}

void Reverse(QueueSpec& queue) {
  std::ranges::reverse(queue.children);
  for (QueueSpec& child : queue.children) Reverse(child);
}

TEST(FairShares, DoNotDependOnTheOrderOfTheFile) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    Dice dice(seed);
    Workload workload = RandomWorkload(dice, dice.Pick({0, 0, 4, 12}));
    const auto forwards = WithShares(workload);
    Reverse(workload.config.root);
    const auto backwards = WithShares(workload);
    const CoreView& view = forwards->view();
    for (const auto& queue : view.tree.queues()) {
      for (const Kind kind : view.tree.capacity_kinds()) {
        ASSERT_NEAR(FractionOf(view, *queue, kind),
                    FractionOf(view, *backwards->view().tree.Find(queue->path), kind), 1e-3)
            << "seed " << seed << ", " << queue->path;
      }
    }
  }
}

void Exaggerate(Dice& dice, QueueSpec& queue) {
  queue.settings.weight = dice.Pick({0.001, 1.0, 1e6, 0.0});
  for (QueueSpec& child : queue.children) Exaggerate(dice, child);
}

TEST(FairShares, StayWithinBoundsAtExtremeWeightsAndSizes) {
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    Dice dice(seed);
    Workload workload = RandomWorkload(dice, 0);
    Exaggerate(dice, workload.config.root);
    for (auto& [kind, amount] : workload.nodes[0].capacity) amount *= dice.Pick({1.0, 1e3, 1e6});
    for (AppSpec& app : workload.apps) {
      for (RequestSpec& request : app.requests) {
        request.number = dice.Pick({1, 1000, 10'000'000});
        for (auto& [kind, amount] : request.resources)
          amount = dice.Pick({amount, kind == "memory" ? 1 : 0.001});
      }
    }
    const auto core = WithShares(workload);
    for (const auto& queue : core->view().tree.queues()) {
      for (const Kind kind : core->view().tree.capacity_kinds()) {
        const int64_t bound =
            std::min(queue->totals.demand()[kind],
                     queue->max_kinds.Has(kind) ? queue->max[kind] : limits::kTotalUnits);
        ASSERT_LE(queue->fair_share[kind], 1.001 * static_cast<double>(bound))
            << "seed " << seed << ", " << queue->path;
      }
    }
  }
}

TEST(SteadyShares, SplitByWeightBetweenMinAndMax) {
  using testing::ElementsAre;
  EXPECT_THAT(SplitByWeight(100, {{1, 0, 100}, {3, 0, 100}}), ElementsAre(25, 75));
  EXPECT_THAT(SplitByWeight(100, {{1, 60, 100}, {1, 20, 100}}), ElementsAre(60, 40));
  EXPECT_THAT(SplitByWeight(45, {{2, 0, 10}, {1, 0, 11}, {1, 0, 30}, {0.5, 0, 20}}),
              ElementsAre(10, 11, 16, 8));
  EXPECT_THAT(SplitByWeight(70, {{1, 80, 100}, {1, 60, 100}, {1, 0, 100}}), ElementsAre(40, 30, 0));
  EXPECT_THAT(SplitByWeight(10, {{0, 0, 10}, {1, 0, 6}, {0, 0, 10}}), ElementsAre(2, 6, 2));
  EXPECT_THAT(SplitByWeight(10, {{0, 3, 10}, {1, 0, 10}}), ElementsAre(3, 7));
  EXPECT_THAT(SplitByWeight(10, {{1, 0, 2}, {1, 0, 3}}), ElementsAre(2, 3));
}

class ShareRefreshing : public CoreTest {};

TEST_F(ShareRefreshing, MinsAboveTheClusterShrinkInProportionEvenIfOneAloneIsAbove) {
  Start("queues: [{name: a, min: {cpu: 300}}, {name: b, min: {cpu: 100}}]");
  AddNode("n", 100);
  EXPECT_EQ(view().shares.steady().Of(QueueAt("a"))[kCpu], 75'000);
}

TEST_F(ShareRefreshing, ADeepBacklogDrainsWithoutMakingSharesStale) {
  Start("queues: [{name: a}, {name: b}]");
  Submit(AppOf(Cpus(12), "a"));
  Submit(AppOf(Cpus(1000), "b"));
  Node& node = AddNode("n", 20);
  const auto finish_one_of_a = [&] {
    const Exit exit{.allocation =
                        (*std::ranges::find(node.allocations, AppId{1}, [](const Allocation* at) {
                          return at->facts.app;
                        }))->facts.id};
    ASSERT_TRUE(IsOk(core().Beat(node, {.exits = {&exit, 1}})));
  };
  finish_one_of_a();
  EXPECT_TRUE(view().shares.fresh());
  finish_one_of_a();
  finish_one_of_a();
  EXPECT_FALSE(view().shares.fresh());
  core().WorkOnShares();
  EXPECT_EQ(QueueAt("b").fair_share[kCpu], 11'000);
}

TEST_F(ShareRefreshing, ALargeTreeTakesSlicesAndCatchesUpWithChangesMadeMeanwhile) {
  constexpr int kLeaves = 6000;
  std::string file = "queues:\n";
  for (int leaf = 0; leaf < kLeaves; ++leaf) absl::StrAppend(&file, "- name: q", leaf, "\n");
  Start(file);
  AddNode("n", 1);
  for (int leaf = 0; leaf < kLeaves; ++leaf)
    ASSERT_TRUE(IsOk(core().Submit(AppOf(Cpus(10), absl::StrCat("q", leaf)))));
  uint64_t slices = 0;
  for (; !view().shares.fresh(); ++slices) {
    core().WorkOnShares();
    if (slices >= 5) continue;
    ASSERT_TRUE(IsOk(core().Cancel(AppId{slices + 1})));
  }
  EXPECT_GT(slices, 5);
  EXPECT_EQ(QueueAt("q4").inverse_share[kCpu], 0);
  EXPECT_NEAR(QueueAt("q5").inverse_share[kCpu], (kLeaves - 5) / 1000.0, 1e-6);
  EXPECT_THAT(Audit(view()), testing::IsEmpty());
}

}  // namespace
}  // namespace fairshare
