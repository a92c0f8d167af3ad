// Lag, users and what is said about them. tests/promises judges the whole on random labs.
#include "scheduler/inspect/explain.h"
#include "support/core_test.h"

namespace fairshare {
namespace {

class Fairness : public CoreTest {
 protected:
  const App& SubmitAs(const std::string& user, const RequestSpec& request,
                      const std::string& queue = "") {
    AppSpec spec = AppOf(request, queue);
    spec.settings.user = user;
    return Submit(spec);
  }

  double CpuHoursOwedTo(const std::string& path) { return QueueAt(path).lag->owed[kCpu] / 3.6e6; }

  std::string ReasonsOf(const App& app) {
    std::string text;
    for (const WaitReason& reason : Explain(view(), *app.requests[0])) text += reason.text + "\n";
    return text;
  }
};

TEST_F(Fairness, LagIsTheDueThatWasNotDeliveredAndIdleRoomIsOwedToNobody) {
  Start("{hold_after: off, queues: [{name: a}, {name: b, weight: 3}]}");
  AddNode("n", 10);
  Submit(AppOf(Cpus(9, 8), "a"));
  Wait(absl::Hours(5));
  EXPECT_EQ(CpuHoursOwedTo("a"), 0);

  const App& waiting = Submit(AppOf(Cpus(9, 8), "b"));
  Wait(absl::Hours(2));
  EXPECT_NEAR(CpuHoursOwedTo("b"), 8 * 0.75 * 2, 0.02);
  EXPECT_NEAR(CpuHoursOwedTo("a"), -8 * 0.75 * 2, 0.02);
  EXPECT_THAT(ReasonsOf(waiting), testing::HasSubstr("is owed 12 cpu-hours"));

  ASSERT_TRUE(IsOk(core().Cancel(waiting.id())));
  for (int hour = 0; hour < 10; ++hour) Wait(absl::Hours(1));
  EXPECT_NEAR(CpuHoursOwedTo("a"), 0, 0.02);
}

TEST_F(Fairness, OnlyAnAdminPutsAnAppBeforeOtherUsers) {
  for (const bool by_admin : {false, true}) {
    Start("queues: [{name: a}]");
    const App& first = SubmitAs("ana", Cpus(9));
    const App& urgent = SubmitAs("ben", Cpus(9));
    ASSERT_TRUE(IsOk(core().Update({.app = urgent.id(), .priority = 5, .by_admin = by_admin})));
    AddNode("n", 4);
    EXPECT_EQ(first.totals.running(), by_admin ? 0 : 2);
  }
}

TEST_F(Fairness, ARequestKeepsItsWaitingTimeWhenItsPreferenceRunsOut) {
  Start("{preemption: {priority_after: 1m, grace: 0s}, queues: [{name: a}]}");
  AddNode("n", 1);
  Submit(AppOf(Cpus(1)));
  AppSpec spec = AppOf(Cpus(1));
  spec.settings.priority = 1;
  spec.requests[0].placement = {.prefer = {{"rack", {"a"}}}, .prefer_for = absl::Seconds(50)};
  const App& app = Submit(spec);
  Wait(absl::Seconds(50));
  Wait(absl::Seconds(10));
  EXPECT_EQ(app.totals.running(), 1);
}

TEST_F(Fairness, ExplainSaysThatNoVictimsWouldDoOnlyIfItLooked) {
  Start("{preemption: {share_after: 0s}, queues: [{name: a, preemptible: false}, {name: b}]}");
  AddNode("n", 4);
  Submit(AppOf(Cpus(4), "a"));
  const App& app = *core().Submit(AppOf(Cpus(2), "b")).value();
  EXPECT_THAT(ReasonsOf(app), testing::Not(testing::HasSubstr("no set of victims")));
  Step();
  EXPECT_THAT(ReasonsOf(app), testing::HasSubstr("no set of victims"));
}

TEST_F(Fairness, ExplainFindsTheHoldInTheWayAndTheExpectedStart) {
  Start("queues: [{name: a}, {name: b}, {name: c}]");
  const auto in_pool = [](RequestSpec request, const char* pool) {
    request.selector = {{"pool", {pool}}};
    request.time_limit = absl::Hours(1);
    return request;
  };
  std::vector<const App*> holders;
  for (const char* const pool : {"x", "y"}) {
    AddNode(pool, 4, {{"pool", pool}});
    Submit(AppOf(in_pool(Cpus(1), pool), "a"));
    holders.push_back(&Submit(AppOf(in_pool(Cpus(1, 4), pool), "b")));
  }
  Wait(absl::Minutes(1));
  EXPECT_THAT(ReasonsOf(Submit(AppOf(in_pool(Cpus(1), "y"), "c"))),
              testing::HasSubstr("held for app 4 (job), which starts within 59m"));
  EXPECT_THAT(Explain(view(), *holders[1]->requests[0]),
              testing::Contains(
                  testing::Field(&WaitReason::expected_start, view().now + absl::Minutes(59))));
}

TEST_F(Fairness, ACommandThatEndsAtAShutdownAfterItWasSparedIsNotPreempted) {
  for (const bool at_shutdown : {false, true}) {
    Start("{preemption: {share_after: 0s}, queues: [{name: a}, {name: b}]}");
    Node& node = AddNode("n", 2);
    const App& victim = Submit(AppOf(WithCommand(Cpus(2)), "a"));
    ASSERT_TRUE(IsOk(core().Cancel(Submit(AppOf(Cpus(1), "b")).id())));
    Step();
    Beat(node, {{.allocation = AllocationId{2},
                 .code = 143,
                 .interrupted = true,
                 .at_shutdown = at_shutdown}});
    EXPECT_EQ(victim.preempted, at_shutdown ? 0 : 1);
    EXPECT_EQ(victim.failed, 0);
  }
}

TEST_F(Fairness, ALeafWhoseWorkKeepsEndingLosesOnlyYoungWorkAtFirst) {
  Start("{preemption: {share_after: 1m, grace: 0s}, queues: [{name: a}, {name: b}]}");
  Node& node = AddNode("n", 4);
  const App& old = Submit(AppOf(Cpus(4), "a"));
  Wait(absl::Minutes(10));
  Beat(node, {Done(1)});
  const App& late = Submit(AppOf(Cpus(2), "b"));
  Wait(absl::Minutes(5));
  EXPECT_EQ(old.preempted, 0);
  Wait(absl::Minutes(5));
  EXPECT_EQ(late.totals.running(), 2);
}

}  // namespace
}  // namespace fairshare
