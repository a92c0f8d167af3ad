// Dependencies, holds, times to begin, bookings, and caps on models.
#include "scheduler/inspect/causes.h"
#include "scheduler/inspect/wait_reason.h"
#include "support/core_test.h"

namespace fairshare {

namespace {

class StartRulesTest : public CoreTest {
 protected:
  static AppSpec After(const App& other, Condition condition, RequestSpec request = Cpus(1),
                       bool by_index = false) {
    AppSpec spec = AppOf(std::move(request));
    spec.start.after = {{.app = other.id(), .condition = condition, .by_index = by_index}};
    return spec;
  }

  Node& AddGpuNode(const std::string& name, NamedAmounts gpus) {
    return Register({.node = {.name = name, .capacity = std::move(gpus)}});
  }
  static RequestSpec Gpus(int64_t count, const std::string& kind) {
    return {.name = "r", .number = count, .resources = {{kind, 1}}};
  }
};

TEST_F(StartRulesTest, EachConditionStartsOrCancelsItsApp) {
  Node& node = AddNode("n", 8);
  const App& first = Submit(AppOf(Cpus(1)));
  const App& on_success = Submit(After(first, Condition::kSuccess));
  const App& on_any = Submit(After(first, Condition::kAny));
  const App& on_failure = Submit(After(first, Condition::kFailure));
  const App& further = Submit(After(on_success, Condition::kSuccess));
  EXPECT_EQ(QueueAt("root").totals.pending(), 0);
  Beat(node, {Done(1, 3)});
  EXPECT_EQ(on_any.totals.running() + on_failure.totals.running(), 2);
  EXPECT_EQ(WhyEnded(view(), on_success),
            "it was cancelled as it was to run after the success of app 1 (job), which failed");
  EXPECT_EQ(further.facts.outcome, AppOutcome::kCancelled);
  EXPECT_EQ(Submit(After(first, Condition::kSuccess)).facts.outcome, AppOutcome::kCancelled);
}

TEST_F(StartRulesTest, AnIndexWaitsOnlyForItsOwn) {
  Node& node = AddNode("n", 8);
  const App& first = Submit(AppOf(Cpus(3)));
  const App& second = Submit(After(first, Condition::kSuccess, Cpus(3), /*by_index=*/true));
  Beat(node, {Done(3), Done(1, 1)});
  EXPECT_EQ(FactsOf(4).index, 2);
  EXPECT_EQ(second.cancelled, 1);
  EXPECT_TRUE(
      Fails(core().Submit(After(first, Condition::kSuccess, Cpus(4), true)), "has no index 3"));
}

TEST_F(StartRulesTest, AChainOfAHundredThousandIsCancelledWithoutRecursion) {
  const App* last = core().Submit(AppOf(Cpus(1))).value();
  for (int link = 1; link < 100'000; ++link)
    last = core().Submit(After(*last, Condition::kSuccess)).value();
  core().Cancel(AppId{1}).value();
  core().ScheduleFully();
  EXPECT_EQ(view().apps.live(), 0);
}

TEST_F(StartRulesTest, AHoldAndATimeToBeginBothKeepItBack) {
  AddNode("n", 1);
  AppSpec spec = AppOf(Cpus(1));
  spec.start = {.begin = view().now + absl::Hours(1)};
  const App& app = Submit(spec);
  core().Update({.app = app.id(), .by_admin = true, .held = true}).value();
  Wait(absl::Hours(2));
  EXPECT_EQ(WhyWaiting(view(), app).cause, WaitCause::kHeld);
  EXPECT_TRUE(Fails(core().Update({.app = app.id(), .held = false}), "only an admin"));
  core().Update({.app = app.id(), .by_admin = true, .held = false}).value();
  Step();
  EXPECT_EQ(app.totals.running(), 1);
}

TEST_F(StartRulesTest, ABookingLetsInItsQueueAndWorkThatEndsInTime) {
  Start("queues: [{name: default}, {name: course}]");
  AddNode("n", 8);
  core()
      .Book({.name = "b",
             .from = view().now + absl::Hours(1),
             .until = view().now + absl::Hours(2),
             .queue = "course"})
      .value();
  RequestSpec brief = Cpus(1);
  brief.time_limit = absl::Minutes(59);
  const App& endless = Submit(AppOf(Cpus(1)));
  EXPECT_EQ(Submit(AppOf(brief)).totals.running(), 1);
  EXPECT_EQ(Submit(AppOf(Cpus(1), "course")).totals.running(), 1);
  Wait(absl::Minutes(2));
  EXPECT_EQ(WhyWaiting(view(), Submit(AppOf(brief))).cause, WaitCause::kBooked);
  EXPECT_EQ(endless.totals.running(), 0);
  Wait(absl::Hours(2));
  EXPECT_EQ(endless.totals.running(), 1);
}

TEST_F(StartRulesTest, AskingForAnyGpuDoesNotGetRoundACapOnAModel) {
  Start("queues: [{name: default, max: {gpu:H100: 2}}]");
  const Node& fast = AddGpuNode("fast", {{"gpu:H100", 4}});
  AddGpuNode("slow", {{"gpu:A100", 4}});
  EXPECT_EQ(Submit(AppOf(Gpus(1, "gpu:H100"))).totals.running(), 1);
  EXPECT_EQ(Submit(AppOf(Gpus(7, "gpu"))).totals.running(), 5);
  EXPECT_EQ(fast.allocations.size(), 2);
  EXPECT_EQ(view().kinds.ToNamed(QueueAt("default").totals.usage()),
            NamedAmounts({{"gpu", 6}, {"gpu:A100", 4}, {"gpu:H100", 2}}));
}

}  // namespace

}  // namespace fairshare
