#include "scheduler/execution/executor.h"
#include "scheduler/inspect/explain.h"
#include "scheduler/inspect/explain_holds.h"
#include "scheduler/inspect/unmet_demand.h"
#include "scheduler/placement/occupancy.h"
#include "support/core_test.h"

namespace fairshare {

namespace {

using absl::Hours;
using absl::Minutes;
using absl::Seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

RequestSpec Gang(RequestSpec request) {
  request.placement.gang = true;
  return request;
}

RequestSpec Limited(RequestSpec request, absl::Duration limit) {
  request.time_limit = limit;
  return request;
}

class Contention : public CoreTest {
 protected:
  void StartWith(const std::string& settings) {
    Start("{queues: [{name: a}, {name: b}, {name: c}], " + settings + "}");
  }

  std::string Explained(const App& app) {
    std::string text;
    for (const WaitReason& reason : Explain(view(), *app.requests[0])) text += reason.text + "\n";
    for (const auto& [request, reason] : ExplainLosses(view(), app)) text += reason.text + "\n";
    return text;
  }

  static std::vector<uint64_t> UnderNotice(const App& app) {
    std::vector<uint64_t> ids;
    for (const Allocation* const allocation : AllocationsOf(app)) {
      if (allocation->under_notice()) ids.push_back(Number(allocation->facts.id));
    }
    return ids;
  }
};

TEST_F(Contention, AHoldGoesWhereTheWaitIsShortestAndMoves) {
  StartWith("hold_after: 0s");
  Node& first = AddNode("first", 4);
  Node& second = AddNode("second", 4);
  Submit(AppOf(Cpus(8), "a"));
  Beat(second, {Done(5)});
  const App& big = Submit(AppOf(Cpus(1, 4), "b"));
  const App& small = Submit(AppOf(Cpus(9), "a"));
  EXPECT_EQ(HeldOn(second)[kCpu], 1000);
  EXPECT_EQ(small.totals.running(), 0);
  EXPECT_THAT(Explained(big), HasSubstr("second waits for 3 allocations of app 1 (job)"));
  EXPECT_EQ(WhyWaiting(view(), small).text, "no node has cpu=1 free, apart from held room");

  Beat(first, {Done(1), Done(2), Done(3)});
  EXPECT_EQ(HeldOn(first)[kCpu], 3000);
  EXPECT_THAT(second.holds, IsEmpty());
  EXPECT_EQ(small.totals.running(), 1);
  Beat(first, {Done(4)});
  EXPECT_EQ(big.totals.running(), 1);
}

TEST_F(Contention, AHoldBehindEndlessWorkLapses) {
  StartWith("hold_limit: 1h");
  const Node& node = AddNode("n", 4);
  Submit(AppOf(Cpus(1), "a"));
  const App& big = Submit(AppOf(Cpus(1, 4), "b"));
  const App& small = Submit(AppOf(Cpus(9), "a"));
  Wait(Minutes(59));
  EXPECT_EQ(small.totals.running(), 0);
  Wait(Minutes(1));
  EXPECT_EQ(small.totals.running(), 3);
  EXPECT_THAT(node.holds, IsEmpty());
  EXPECT_THAT(Explained(big), HasSubstr("has outlasted an earlier hold"));
}

TEST_F(Contention, AHoldGoesWithItsReason) {
  StartWith("hold_after: 0s");
  const Node& node = AddNode("n", 4);
  Submit(AppOf(Cpus(1), "a"));
  const App& big = Submit(AppOf(Cpus(1, 4), "b"));
  const App& small = Submit(AppOf(Cpus(2), "a"));
  ASSERT_EQ(HeldOn(node)[kCpu], 3000);
  ASSERT_TRUE(IsOk(core().Cancel(big.id())));
  Step();
  EXPECT_EQ(small.totals.running(), 2);
}

TEST_F(Contention, BackfilledWorkCannotOutstayTheHold) {
  StartWith("hold_after: 0s");
  AddNode("n", 4);
  Submit(AppOf(Limited(Cpus(1), Hours(1)), "a"));
  const App& big = Submit(AppOf(Cpus(1, 4), "b"));
  const App& brief = Submit(AppOf(Limited(Cpus(1), Minutes(10)), "c"));
  ASSERT_EQ(brief.totals.running(), 1);
  EXPECT_THAT(Explained(big), HasSubstr("starts within 1h"));
  EXPECT_TRUE(Fails(core().Update({.app = brief.id(), .requests = {Limited(Cpus(1), Hours(2))}}),
                    "must end within 1h"));
  EXPECT_TRUE(IsOk(core().Update({.app = brief.id(), .requests = {Limited(Cpus(1), Hours(1))}})));
  Wait(Hours(1));
  EXPECT_EQ(big.totals.running(), 1);
}

TEST_F(Contention, AVictimGetsNoticeAndGraceAndItsRoomIsKept) {
  StartWith("preemption: {share_after: 10s, grace: 30s}");
  Node& node = AddNode("n", 4);
  const App& rich = Submit(AppOf(WithCommand(Cpus(9)), "a"));
  const App& poor = Submit(AppOf(Cpus(1, 2), "b"));
  EXPECT_THAT(Explained(poor), HasSubstr("it may preempt in 10s"));
  Wait(Seconds(10));
  EXPECT_THAT(UnderNotice(rich), ElementsAre(3, 4));
  EXPECT_THAT(OrdersFor(node).warn, ElementsAre(AllocationId{3}, AllocationId{4}));
  EXPECT_THAT(
      Explained(rich),
      HasSubstr(
          "will be stopped in 30s for app 2 (job) in root.b, which was below its fair share"));

  // One takes the hint, and the other has to be stopped.
  Beat(node, {{.allocation = AllocationId{4}, .code = 143, .interrupted = true}});
  EXPECT_EQ(rich.totals.running(), 3);
  Wait(Seconds(29));
  EXPECT_THAT(OrdersFor(node).stop, IsEmpty());
  Wait(Seconds(1));
  EXPECT_THAT(OrdersFor(node).stop, ElementsAre(AllocationId{3}));
  Wait(Minutes(1));
  EXPECT_THAT(UnderNotice(rich), IsEmpty());
  Beat(node, {Done(3, 137)});
  EXPECT_EQ(poor.totals.running(), 1);
  EXPECT_EQ(std::tuple(rich.preempted, rich.failed, rich.totals.pending()), std::tuple(2, 0, 7));
  EXPECT_THAT(Explained(rich),
              HasSubstr("it has lost 2 allocations to preemption, the last for app 2"));
}

TEST_F(Contention, VictimsAreSparedWhenTheClaimantGoesOrFindsOtherRoom) {
  for (const bool cancels : {true, false}) {
    StartWith("preemption: {share_after: 0s}");
    AddNode("n", 4);
    const App& rich = Submit(AppOf(Cpus(4), "a"));
    const App& poor = Submit(AppOf(Cpus(2), "b"));
    ASSERT_EQ(UnderNotice(rich).size(), 2);
    if (cancels) {
      ASSERT_TRUE(IsOk(core().Cancel(poor.id())));
    } else {
      AddNode("more", 2);
    }
    Wait(Hours(1));
    EXPECT_EQ(std::pair(rich.totals.running(), rich.preempted), std::pair(int64_t{4}, int64_t{0}));
    EXPECT_EQ(rich.events.last(), 8);
  }
}

TEST_F(Contention, LowPriorityGoesFirstThenTheYoungAndDriversLast) {
  StartWith("preemption: {share_after: 0s}");
  std::vector<const App*> apps;
  // The cheapest is neither the first nor the last on its node, and each has a node of its own.
  for (const auto& [priority, driver] : {std::pair(-9, true),
                                         {0, false},
                                         {-1, false},
                                         {0, false},
                                         {5, false},
                                         {5, false},
                                         {5, false},
                                         {5, false}}) {
    AddNode(absl::StrCat("n", apps.size()), 1);
    AppSpec spec = AppOf(Cpus(1), "a");
    spec.settings.priority = priority;
    spec.requests[0].driver = driver;
    apps.push_back(&Submit(spec));
    Wait(Minutes(1));
  }
  for (const int next : {2, 3, 1, 7}) {
    Submit(AppOf(Cpus(1), "b"));
    EXPECT_EQ(UnderNotice(*apps[next]).size(), 1) << next;
  }
  EXPECT_THAT(UnderNotice(*apps[0]), IsEmpty());
}

TEST_F(Contention, YoungWorkIsTakenOnlyOnceItHasHadItsMinRuntime) {
  StartWith("preemption: {share_after: 0s, grace: 0s, min_runtime: 10m}");
  AddNode("n", 2);
  Submit(AppOf(Cpus(2), "a"));
  const App& poor = Submit(AppOf(Cpus(1), "b"));
  EXPECT_EQ(core().next_timer(), view().now + Minutes(10));
  Wait(Minutes(10));
  EXPECT_EQ(poor.totals.running(), 1);
}

TEST_F(Contention, SiblingsRebalanceUnderTheirParentsMax) {
  Start(
      "{preemption: {share_after: 0s, grace: 0s}, queues: [{name: p, max: {cpu: 4}, queues: "
      "[{name: x}, {name: y}]}]}");
  AddNode("n", 64);
  const App& rich = Submit(AppOf(Cpus(9), "p.x"));
  const App& poor = Submit(AppOf(Cpus(9), "p.y"));
  EXPECT_EQ(std::pair(rich.totals.running(), poor.totals.running()),
            std::pair(int64_t{2}, int64_t{2}));
}

TEST_F(Contention, ALostMemberPutsTheWholeGangBackInLine) {
  Node& first = AddNode("first", 2);
  AddNode("second", 1);
  const App& gang = Submit(AppOf(WithCommand(Gang(Cpus(3)))));
  const Allocation& done = *first.allocations[0];
  const Allocation& survivor = *first.allocations[1];
  Beat(first, {{done.facts.id}});
  ASSERT_TRUE(IsOk(core().Unregister("second")));
  AddNode("third", 8);
  EXPECT_EQ(survivor.facts.reason, EndReason::kGangBroken);
  EXPECT_EQ(gang.totals.running(), 1);
  Beat(first, {{survivor.facts.id, 143}});
  EXPECT_EQ(std::pair(gang.totals.running(), gang.finished), std::pair(int64_t{3}, int64_t{0}));
  for (const Allocation* const member : AllocationsOf(gang)) EXPECT_EQ(member->facts.attempt, 2);
}

TEST_F(Contention, AGangThatFailedBecauseANodeDiedRunsAgain) {
  Node& first = AddNode("first", 1);
  AddNode("second", 1);
  const App& gang = Submit(AppOf(WithCommand(Gang(Cpus(2)))));
  Beat(first, {Done(1, 1)});
  ASSERT_TRUE(IsOk(core().Unregister("second")));
  AddNode("third", 1);
  EXPECT_EQ(std::pair(gang.totals.running(), gang.failed), std::pair(int64_t{2}, int64_t{0}));
}

TEST_F(Contention, WorkOnRenamedDevicesAndResizedVolumesStaysAccountedFor) {
  NodeSpec spec{.name = "n", .capacity = {{"cpu", 2}, {"gpu", 2}}, .volumes = {{"data", 80, true}}};
  Node& node = Register({spec});
  const auto needing = [](const char* kind) {
    return AppOf({.name = "r", .resources = {{kind, 1}}, .placement = {.volumes = {"data"}}});
  };
  Submit(needing("gpu"));
  spec.devices = {"x", "y"};
  spec.volumes[0].bytes = 100;
  Register({.node = spec, .running = {{AllocationId{1}}}});
  Submit(needing("cpu"));
  const App& later = Submit(needing("gpu"));
  EXPECT_EQ(later.totals.running(), 0);
  Beat(node, {Done(1)});
  EXPECT_EQ(later.totals.running(), 1);
  Beat(node, {Done(2), Done(3)});
  EXPECT_EQ(QueueAt("root").totals.usage()[kDisk], 0);
}

TEST_F(Contention, AFailedMemberFailsTheGang) {
  Node& node = AddNode("n", 4);
  const App& gang = Submit(AppOf(Gang(Cpus(3))));
  EXPECT_TRUE(Fails(core().Update({.app = gang.id(), .requests = {Cpus(4)}}), "only to 0"));
  Beat(node, {Done(2, 1)});
  EXPECT_EQ(gang.facts.outcome, AppOutcome::kFailed);
  EXPECT_EQ(FactsOf(1).reason, EndReason::kGangFailed);
}

TEST_F(Contention, ADrainStopsWorkAtItsDeadlineUnlessItIsUndone) {
  const Node& node = AddNode("old", 2);
  const App& app = Submit(AppOf(Cpus(1)));
  ASSERT_TRUE(IsOk(core().Drain("old", {.deadline = view().now + Minutes(5)})));
  EXPECT_THAT(UnderNotice(app), ElementsAre(1));
  const App& later = Submit(AppOf(Cpus(1)));
  EXPECT_EQ(WhyWaiting(view(), later).text, "it needs node old, which is draining");
  ASSERT_TRUE(IsOk(core().Undrain("old")));
  Wait(Minutes(10));
  EXPECT_EQ(node.allocations.size(), 2);

  const Node& fresh = AddNode("new", 2);
  ASSERT_TRUE(IsOk(core().Drain("old", {.deadline = view().now + Minutes(5)})));
  EXPECT_TRUE(Fails(core().Remove("old", false), "runs 2 allocations"));
  Wait(Minutes(5));
  EXPECT_EQ(FactsOf(1).reason, EndReason::kDrained);
  EXPECT_EQ(fresh.allocations.size(), 2);
  EXPECT_EQ(view().nodes.capacity()[kCpu], 2000);
}

TEST_F(Contention, ARemovedNodeTakesWorkAgainOnlyAfterAReboot) {
  AddNode("n", 1);
  ASSERT_TRUE(IsOk(core().Remove("n", false)));
  const App& app = Submit(AppOf(Cpus(1)));
  AddNode("n", 1);
  EXPECT_EQ(app.totals.running(), 0);
  ASSERT_TRUE(IsOk(core().Remove("n", false)));
  Register({.node = {.name = "n", .boot_id = "2", .capacity = {{"cpu", 1}}}});
  EXPECT_EQ(app.totals.running(), 1);
}

TEST_F(Contention, DevicesAndPortsAreNamedAndComeBack) {
  Node& node = Register({.node = {.name = "n",
                                  .capacity = {{"gpu", 3}},
                                  .ports = {{80, 81}, {90, 91}},
                                  .devices = {"x", "y", "z"}}});
  const auto ask = [&](double gpus, int64_t ports) -> const App& {
    return Submit(
        AppOf({.name = "r", .resources = {{"gpu", gpus}}, .placement = {.ports = ports}}));
  };
  ask(0.6, 1);
  ask(1.6, 2);
  EXPECT_THAT(FactsOf(2).heavy.get()->devices, ElementsAre(Pair("y", 1000), Pair("z", 600)));
  EXPECT_EQ(PortsText(FactsOf(2).heavy.get()->ports.ranges()), "81,90");
  EXPECT_THAT(Explained(ask(0.8, 0)), HasSubstr("free gpu split over devices"));
  Beat(node, {Done(1)});
  EXPECT_THAT(FactsOf(3).heavy.get()->devices, ElementsAre(Pair("x", 800)));
  EXPECT_THAT(Explained(ask(0.1, 3)), HasSubstr("too few ports free"));
}

TEST_F(Contention, AVolumeIsChargedOnceToEachQueueAndCountsAgainstItsMax) {
  Start("queues: [{name: a}, {name: b}, {name: c, max: {disk: 5B}}]");
  Node& node =
      Register({.node = {.name = "n", .capacity = {{"cpu", 9}}, .volumes = {{"data", 10, true}}}});
  RequestSpec request = Cpus(2);
  request.placement.volumes = {"data"};
  const App& first = Submit(AppOf(request, "a"));
  Submit(AppOf(request, "b"));
  EXPECT_EQ(Submit(AppOf(request, "c")).totals.running(), 0);
  for (const char* const path : {"a", "b", "root"})
    EXPECT_EQ(QueueAt(path).totals.usage()[kDisk], 10);
  Beat(node, {Done(1)});
  EXPECT_EQ(QueueAt("a").totals.usage()[kDisk], 10);
  ASSERT_TRUE(IsOk(core().Move(first.id(), "b")));
  Step();
  EXPECT_EQ(std::pair(QueueAt("a").totals.usage()[kDisk], QueueAt("b").totals.usage()[kDisk]),
            std::pair(int64_t{0}, int64_t{10}));
}

TEST_F(Contention, UnmetDemandLeavesOutWhatMoreNodesWouldNotStart) {
  Start("queues: [{name: a, max: {cpu: 5}}, {name: b, max: {cpu: 50%}}, {name: c, max_apps: 1}]");
  Submit(AppOf(Cpus(3), "a"));
  Submit(AppOf(Cpus(3, 2), "a"));
  Submit(AppOf(Gang(Cpus(4, 8)), "b"));
  Submit(AppOf(Cpus(2, 3), "c"));
  Submit(AppOf(Cpus(5, 3), "c"));
  std::vector<std::pair<int64_t, int64_t>> unmet;
  for (const auto [shape, allocations] : FindUnmetDemand(view()))
    unmet.emplace_back(shape->amounts[kCpu] / 1000, allocations);
  EXPECT_THAT(unmet,
              ElementsAre(std::pair(1, 3), std::pair(2, 1), std::pair(8, 4), std::pair(3, 2)));
}

}  // namespace

}  // namespace fairshare
