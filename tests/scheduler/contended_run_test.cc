// Random commands against a full cluster, with holds, gangs, backfill and preemption.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "scheduler/accounting/pending.h"
#include "scheduler/inspect/audit.h"
#include "scheduler/inspect/explain.h"
#include "scheduler/inspect/explain_holds.h"
#include "scheduler/inspect/unmet_demand.h"
#include "scheduler/preemption_rules.h"
#include "scheduler/scheduler.h"
#include "support/matchers.h"
#include "support/random_cluster.h"
#include "support/seeds.h"

namespace fairshare {

namespace {

class ContendedRun {
 public:
  ContendedRun(uint64_t seed, bool heavy)
      : dice_(seed), heavy_(heavy), limited_(seed % 3 == 0), core_(NewConfig()) {
    for (int i = dice_.Between(1, kNodes); i > 0; --i) Join(absl::StrCat("n", i - 1));
  }

  int64_t preempted() const { return preempted_; }

  void Step() {
    core_.AdvanceTo(view().now + absl::Seconds(dice_.Between(1, 4)));
    Command();
    Settle();
  }

  // Nothing arrives, and nothing ends but by a time limit.
  void ExpectItComesToRest() {
    const absl::Time start = view().now;
    for (int wakes = 0; core_.next_timer() != absl::InfiniteFuture() || ConfirmStops(); ++wakes) {
      ASSERT_LT(wakes, 3000) << "it is still busy after " << view().now - start << " and "
                             << preempted_ << " preemptions";
      if (!ConfirmStops() && core_.next_timer() != absl::InfiniteFuture())
        core_.AdvanceTo(core_.next_timer());
      Settle();
      if (testing::Test::HasFailure()) return;
    }
    EXPECT_TRUE(view().holds.by_id().empty()) << "room is kept idle for ever";
  }

 private:
  static constexpr int kNodes = 6;

  const CoreView& view() const { return core_.view(); }

  Config NewConfig() {
    leaves_.clear();
    Config config = RandomConfig(dice_, leaves_);
    if (limited_) AddRandomLimits(dice_, config.root);
    AddRandomContention(dice_, config.root);
    DropHistory(config.root);
    return config;
  }

  // History keeps moving the shares, which is not steady demand.
  static void DropHistory(QueueSpec& queue) {
    queue.settings.half_life.reset();
    std::ranges::for_each(queue.children, DropHistory);
  }

  void Join(const std::string& name) {
    Registration registration{.node = RandomNode(dice_, name)};
    if (heavy_) AddRandomHeavy(dice_, leaves_, registration.node);
    registration.node.boot_id = absl::StrCat(++boots_);
    ASSERT_TRUE(IsOk(core_.Register({registration})));
  }

  void Submit() {
    AppSpec spec = RandomApp(dice_, leaves_);
    for (RequestSpec& request : spec.requests) AddRandomPlacement(dice_, heavy_, request);
    spec.requests[0].driver = dice_.OneIn(5);
    ASSERT_TRUE(IsOk(core_.Submit(spec)));
  }

  void Reload() {
    const std::vector<std::string> before = leaves_;
    if (!core_.Reload(NewConfig()).ok()) leaves_ = before;
  }

  void Command() {
    const int roll = dice_.Between(1, 200);
    const std::string name = absl::StrCat("n", dice_.Between(0, kNodes - 1));
    Node* const node = view().nodes.Find(name);
    const AppId app{dice_.Below(Number(view().apps.last_id()) + 1)};
    if (roll <= 3) {
      Join(name);
    } else if (roll <= 40 && view().apps.live() < 12) {
      Submit();
    } else if (roll <= 50) {
      core_.Cancel(app).IgnoreError();
    } else if (roll <= 54) {
      core_.Move(app, dice_.From(leaves_)).IgnoreError();
    } else if (roll <= 58) {
      core_.Update({.app = app, .requests = {{.name = "r1", .number = dice_.Between(0, 3)}}})
          .IgnoreError();
    } else if (roll == 59) {
      Reload();
    } else if (roll <= 66) {
      Operate(name);
    } else if (roll <= 120) {
      ConfirmStops();
    } else if (roll <= 170 && node != nullptr && !node->allocations.empty()) {
      const Exit exit{dice_.From(node->allocations)->facts.id, dice_.OneIn(5) ? 1 : 0};
      ASSERT_TRUE(IsOk(core_.Beat(*node, {.exits = {&exit, 1}})));
    }
  }

  void Operate(const std::string& node) {
    if (dice_.OneIn(6)) {
      core_.Remove(node, dice_.OneIn(2)).IgnoreError();
    } else if (dice_.OneIn(3)) {
      core_.Drain(node, {.deadline = view().now + absl::Seconds(dice_.Between(0, 30))})
          .IgnoreError();
    } else {
      core_.Undrain(node).IgnoreError();
    }
  }

  bool ConfirmStops() {
    bool any = false;
    for (const auto& [id, node] : view().nodes.by_id()) {
      std::vector<Exit> exits;
      for (const Allocation* const allocation : node->allocations) {
        if (allocation->facts.state == AllocationState::kStopping)
          exits.push_back({allocation->facts.id, 143});
      }
      any |= !exits.empty();
      EXPECT_TRUE(IsOk(core_.Beat(*node, {.exits = exits})));
    }
    return any;
  }

  void Settle() {
    for (int steps = 0; !core_.Schedule() || core_.next_timer() <= view().now; ++steps) {
      ASSERT_LT(steps, 200) << "scheduling does not settle";
      CheckNewClaims();
      core_.AdvanceTo(view().now);
    }
    CheckNewClaims();
    CheckChanges();
    core_.ClearChanges();
    ASSERT_THAT(Audit(view()), testing::IsEmpty());
    if (!heavy_ && view().planner.has_seen_all()) ExpectPreemptionsKeepTheRules(view());
    for (const auto& [id, app] : view().apps.by_id()) {
      for (const auto& request : app->requests)
        ASSERT_EQ(Explain(view(), *request).empty(),
                  request->pending == 0 &&
                      (!request->backs_off || LeftOf(*request, request->running) == 0));
      ASSERT_TRUE(app->preempted == 0 || !ExplainLosses(view(), *app).empty());
    }
    for (const UnmetDemand& demand : FindUnmetDemand(view()))
      ASSERT_EQ(demand.allocations % demand.shape->members, 0);
  }

  void CheckNewClaims() {
    for (auto at = view().holds.by_id().upper_bound(checked_); at != view().holds.by_id().end();
         ++at) {
      if (!heavy_) ExpectVictimsAreTheCheapest(view(), at->second);
    }
    checked_ = view().holds.last_id();
  }

  void CheckChanges() {
    std::map<const Request*, int64_t> granted;
    for (const AllocationFacts& facts : core_.changes().allocations) {
      const Request& request = *view().allocations.Find(facts.id)->request;
      if (facts.state == AllocationState::kRunning && facts.notice.get() == nullptr)
        ++granted[&request];
      if (facts.state == AllocationState::kEnded && facts.reason == EndReason::kPreempted)
        ++preempted_;
    }
    for (const auto& [request, count] : granted) {
      EXPECT_TRUE(!request->gang || request->spec.number == 0 || count % request->spec.number == 0)
          << "a gang started in part";
    }
  }

  Dice dice_;
  bool heavy_;
  bool limited_;
  std::vector<std::string> leaves_;
  Scheduler core_;
  int boots_ = 0;
  uint64_t checked_ = 0;
  int64_t preempted_ = 0;
};

int64_t PreemptedIn(uint64_t seeds, bool heavy) {
  int64_t preempted = 0;
  for (uint64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    ContendedRun run(seed, heavy);
    for (int step = 0; step < 150 && !testing::Test::HasFailure(); ++step) run.Step();
    if (!testing::Test::HasFailure()) run.ExpectItComesToRest();
    preempted += run.preempted();
  }
  return preempted;
}

TEST(ContendedRuns, KeepTheRulesOfPreemptionAndComeToRest) {
  EXPECT_GT(PreemptedIn(Scaled(300), /*heavy=*/false), Scaled(1000));
}

TEST(ContendedRuns, PassTheAuditWithHeavyResources) {
  EXPECT_GT(PreemptedIn(Scaled(200), /*heavy=*/true), Scaled(300));
}

}  // namespace

}  // namespace fairshare
