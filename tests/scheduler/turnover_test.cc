// Work ends one allocation at a time on a full cluster, and is asked for again.

#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "scheduler/scheduler.h"
#include "support/matchers.h"
#include "support/random_cluster.h"
#include "support/seeds.h"

namespace fairshare {

namespace {

void SetRules(QueueSpec& queue, const ContentionRules& rules) {
  queue.settings.contention = rules;
  for (QueueSpec& child : queue.children) SetRules(child, rules);
}

struct AfterTurnover {
  // The furthest that any queue's mean usage is from its fair share, as a part of the cluster.
  double worst_gap = 0;
  int64_t preempted_after_half_an_hour = 0;
};

AfterTurnover TurnOver(uint64_t seed, const ContentionRules& rules) {
  Dice dice(seed);
  std::vector<std::string> leaves;
  Config config = RandomConfig(dice, leaves);
  SetRules(config.root, rules);
  Scheduler core(config);
  const CoreView& view = core.view();
  for (int i = 0; i < 10; ++i)
    EXPECT_TRUE(IsOk(core.Register(
        {{.node = {.name = absl::StrCat("n", i),
                   .capacity = {{"cpu", 96}, {"memory", 384 * kGi}, {"gpu", 16}}}}})));
  for (const std::string& leaf : leaves) {
    RequestSpec request{
        .name = "r",
        .mode = RequestMode::kKeep,
        .number = dice.Pick({20, 10'000, 10'000}),
        .resources = {{"cpu", dice.Between(1, 4)}, {"memory", dice.Between(1, 16) * kGi}}};
    if (dice.OneIn(3)) request.resources["gpu"] = 1;
    // Each arrives at a cluster that the earlier ones have filled.
    EXPECT_TRUE(IsOk(core.Submit(
        {.settings = {.name = "app", .user = "ana"}, .queue = leaf, .requests = {request}})));
    core.ScheduleFully();
  }
  constexpr int kEndings = 12'000;
  AfterTurnover outcome;
  std::map<const Queue*, Quantities> sums;
  for (int ending = 0; ending < kEndings && view.tree.root().totals.running() > 0; ++ending) {
    core.ClearChanges();
    core.AdvanceTo(view.now + absl::Seconds(1));
    size_t which = dice.Below(view.tree.root().totals.running());
    auto node = view.nodes.by_id().begin();
    for (; which >= node->second->allocations.size(); ++node)
      which -= node->second->allocations.size();
    const Exit exit{node->second->allocations[which]->facts.id};
    EXPECT_TRUE(IsOk(core.Beat(*node->second, {.exits = {&exit, 1}})));
    core.ScheduleFully();
    for (const AllocationFacts& facts : core.changes().allocations)
      outcome.preempted_after_half_an_hour +=
          ending > 1800 && facts.reason == EndReason::kPreempted ? 1 : 0;
    if (ending < kEndings / 2) continue;
    for (const auto& queue : view.tree.queues()) sums[queue.get()] += queue->totals.usage();
  }
  core.RenewShares();

  for (const auto& [queue, sum] : sums) {
    for (const Kind kind : view.tree.capacity_kinds()) {
      const double mean = static_cast<double>(sum[kind]) / (kEndings / 2.0);
      double gap = (static_cast<double>(queue->fair_share[kind]) - mean) * view.tree.scale()[kind];
      // More of a kind that the shares leave to spare is taken from nobody.
      if (view.tree.root().fully_shared.Has(kind)) gap = std::abs(gap);
      outcome.worst_gap = std::max(outcome.worst_gap, gap);
    }
  }
  return outcome;
}

TEST(Turnover, BringsEachQueueWithinThreePercentOfItsShare) {
  for (uint64_t seed = 0; seed < Scaled(25); ++seed)
    EXPECT_LT(TurnOver(seed, {}).worst_gap, 0.03) << "seed " << seed;
}

TEST(Turnover, NeedsNoPreemptionOnceTheSharesAreReached) {
  const ContentionRules rules{.min_after = absl::Seconds(30), .share_after = absl::Minutes(1)};
  for (uint64_t seed = 0; seed < Scaled(25); ++seed)
    EXPECT_EQ(TurnOver(seed, rules).preempted_after_half_an_hour, 0) << "seed " << seed;
}

TEST(Turnover, DoesNotWithoutHolds) {
  int unfair = 0;
  for (uint64_t seed = 0; seed < Scaled(25); ++seed)
    unfair += TurnOver(seed, {.hold_after = absl::InfiniteDuration()}).worst_gap > 0.03 ? 1 : 0;
  EXPECT_GE(unfair, Scaled(3));
}

}  // namespace

}  // namespace fairshare
