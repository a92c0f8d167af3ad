#include "support/core_test.h"

namespace fairshare {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Nodes : public CoreTest {
 protected:
  Nodes() {
    Start("queues: [{name: default}]",
          {.timeouts = {.node_unreachable = absl::Seconds(30), .node_lost = absl::Minutes(5)}});
  }

  // Time passes, and only these nodes are heard.
  void WaitHearing(absl::Duration duration, const std::vector<Node*>& nodes) {
    for (; duration > absl::ZeroDuration(); duration -= absl::Seconds(5)) {
      Wait(absl::Seconds(5));
      for (Node* const node : nodes) Beat(*node);
    }
  }
};

TEST_F(Nodes, ADuplicateHeartbeatChangesNothingAndGetsTheSameOrders) {
  Node& node = AddNode("n", 1);
  const App& app = Submit(AppOf(Cpus(5)));
  Beat(node, {}, 1);
  const Exit exit = Done(1);
  for (int repeat = 0; repeat < 2; ++repeat) {
    ASSERT_TRUE(IsOk(core().Beat(node, {2, AllocationId{1}, {&exit, 1}})));
    Step();
    EXPECT_THAT(Started(OrdersFor(node)), ElementsAre(2));
    EXPECT_EQ(app.finished, 1);
    EXPECT_FALSE(node.must_register);
  }
  EXPECT_THAT(Started(Beat(node, {}, 3)), IsEmpty());
}

TEST_F(Nodes, AGapOrALateHeartbeatBringsAResync) {
  for (const uint64_t wrong : {1, 4}) {
    Node& node = AddNode("n", 1);
    Beat(node, {}, 1);
    Beat(node, {}, 2);
    EXPECT_FALSE(node.must_register);
    Beat(node, {}, wrong);
    EXPECT_TRUE(node.must_register);
    EXPECT_EQ(Submit(AppOf(Cpus(1))).totals.running(), 0);
  }
}

TEST_F(Nodes, ACursorThatWasNeverSentBringsAResync) {
  Node& node = AddNode("n", 1);
  Submit(AppOf(Cpus(1)));
  ASSERT_TRUE(IsOk(core().Beat(node, {.order_cursor = AllocationId{500}})));
  EXPECT_TRUE(node.must_register);
  Register({.node = node.facts.spec, .order_cursor = AllocationId{500}});
  EXPECT_THAT(Started(OrdersFor(node)), ElementsAre(501));
}

TEST_F(Nodes, ALateCopyOfARegistrationIsIgnored) {
  const Registration first{.node = {.name = "n", .boot_id = "one", .capacity = {{"cpu", 1}}},
                           .sequence = 1};
  Register(first);
  const App& app = Submit(AppOf(Cpus(1)));
  Register({.node = {.name = "n", .boot_id = "two", .capacity = {{"cpu", 1}}}, .sequence = 1});
  Register(first);
  EXPECT_EQ(app.newest->facts.attempt, 2);
}

TEST_F(Nodes, APauseOfTheDaemonExpiresNoNodeAndNoLease) {
  const Node& node = AddNode("n", 1);
  AppSpec open = AppOf(Cpus(1));
  open.settings.lease = absl::Seconds(20);
  const App& app = Submit(open);
  core().ResumeAt(view().now + absl::Hours(1));
  Wait(absl::Seconds(19));
  EXPECT_EQ(node.state, NodeState::kReady);
  EXPECT_TRUE(app.live());
  Wait(absl::Seconds(11));
  EXPECT_EQ(node.state, NodeState::kUnreachable);
  EXPECT_FALSE(app.live());
}

TEST_F(Nodes, AResyncRepeatsLostStartsAndRerunsMissingWork) {
  Node& node = AddNode("n", 4);
  const App& app = Submit(AppOf(Cpus(4)));
  Register({.node = node.facts.spec,
            .order_cursor = AllocationId{3},
            .running = {{AllocationId{1}}},
            .exits = {Done(2)}});
  EXPECT_EQ(FactsOf(1).state, AllocationState::kRunning);
  EXPECT_EQ(FactsOf(2).reason, EndReason::kCompleted);
  EXPECT_EQ(FactsOf(3).reason, EndReason::kMissingFromNode);
  EXPECT_THAT(Started(OrdersFor(node)), ElementsAre(4, 5));
  EXPECT_EQ(FactsOf(5).index, 2);
  EXPECT_EQ(FactsOf(5).attempt, 2);
  EXPECT_EQ(app.failed, 0);
}

TEST_F(Nodes, AShortSilenceKillsNothingAndBringsNoNewWork) {
  Node& node = AddNode("n", 2);
  const App& first = Submit(AppOf(Cpus(1)));
  Wait(absl::Seconds(30));
  EXPECT_EQ(node.state, NodeState::kUnreachable);
  const App& second = Submit(AppOf(Cpus(1)));
  EXPECT_EQ(second.totals.running(), 0);
  Beat(node, {Done(1, 7)});
  EXPECT_EQ(first.facts.outcome, AppOutcome::kFailed);
  EXPECT_EQ(second.totals.running(), 1);
}

TEST_F(Nodes, AfterALongSilenceTheOldAttemptHoldsItsRoomUntilStopped) {
  Node& node = AddNode("n", 1);
  const App& app = Submit(AppOf(Cpus(1)));
  Wait(absl::Minutes(5));
  EXPECT_EQ(node.state, NodeState::kLost);
  EXPECT_EQ(FactsOf(1).reason, EndReason::kNodeLost);
  EXPECT_EQ(view().nodes.capacity(), Quantities());
  Beat(node);
  EXPECT_TRUE(node.must_register);

  Register(
      {.node = node.facts.spec, .order_cursor = AllocationId{1}, .running = {{AllocationId{1}}}});
  EXPECT_EQ(app.totals.pending(), 1);
  EXPECT_THAT(Beat(node).stop, ElementsAre(AllocationId{1}));
  EXPECT_THAT(Started(Beat(node, {Done(1, 143)})), ElementsAre(2));
  EXPECT_EQ(FactsOf(2).attempt, 2);
}

TEST_F(Nodes, WorkCancelledWhileItsNodeIsAwayIsStoppedNotRevived) {
  Node& node = AddNode("n", 2);
  const App& app = Submit(AppOf(WithCommand(Cpus(2))));
  Wait(absl::Minutes(1));
  ASSERT_TRUE(IsOk(core().Cancel(app.id())));
  Register(
      {.node = node.facts.spec, .order_cursor = AllocationId{1}, .running = {{AllocationId{1}}}});
  const Orders orders = Beat(node);
  EXPECT_THAT(orders.start, IsEmpty());
  EXPECT_THAT(orders.stop, testing::Contains(AllocationId{1}));
  EXPECT_EQ(FactsOf(2).reason, EndReason::kCancelled);
}

TEST_F(Nodes, ShrinkingKillsNothingAndARebootEndsTheOldWork) {
  Node& node = AddNode("n", 4);
  const App& app = Submit(AppOf(Cpus(100)));
  AddNode("n", 2);
  EXPECT_EQ(app.totals.running(), 4);
  EXPECT_EQ(view().nodes.capacity()[kCpu], 2000);
  Beat(node, {Done(1)});
  EXPECT_EQ(app.totals.running(), 3);
  Register({.node = {.name = "n", .boot_id = "second", .capacity = {{"cpu", 2}}}});
  EXPECT_EQ(FactsOf(2).reason, EndReason::kNodeRebooted);
  EXPECT_EQ(app.totals.running(), 2);
}

TEST_F(Nodes, WhenMostFallSilentAtOnceNoneIsLost) {
  Node& a = AddNode("a", 1);
  Node& b = AddNode("b", 1);
  Node& c = AddNode("c", 1);
  WaitHearing(absl::Minutes(20), {&a});
  EXPECT_EQ(view().nodes.CountIn(NodeState::kUnreachable), 2);
  WaitHearing(absl::Minutes(4), {&a, &b});
  EXPECT_EQ(c.state, NodeState::kUnreachable);
  WaitHearing(absl::Minutes(2), {&a, &b});
  EXPECT_EQ(c.state, NodeState::kLost);
}

TEST_F(Nodes, RegistrationIsAllOrNothing) {
  const Registration good{.node = {.name = "good", .capacity = {{"fpga", 1}}}};
  const auto with = [&](const NodeSpec& bad) { return core().Register({good, {.node = bad}}); };
  EXPECT_TRUE(Fails(with({.name = "", .capacity = {{"cpu", 1}}}), "node name is empty"));
  EXPECT_TRUE(Fails(with({.name = "n", .capacity = {{"cpu", -1}}}),
                    "node \"n\": cpu: the amount -1 is negative"));
  EXPECT_TRUE(Fails(with({.name = "n"}), "no resources"));
  EXPECT_TRUE(Fails(with(good.node), "given twice"));
  EXPECT_TRUE(Fails(core().Register({{.node = {.name = "a", .capacity = {{"memory", 3e18}}}},
                                     {.node = {.name = "b", .capacity = {{"memory", 3e18}}}}}),
                    "2^62"));
  EXPECT_TRUE(view().nodes.by_id().empty());
  EXPECT_FALSE(view().kinds.Find("fpga"));
  Register(good);
  EXPECT_TRUE(view().kinds.Find("fpga"));
}

TEST_F(Nodes, CannotEndWhatTheyWereNotGranted) {
  AddNode("a", 1);
  const App& app = Submit(AppOf(Cpus(1)));
  Node& other = AddNode("b", 1);
  for (const Exit& exit : {Done(1), Done(2), Done(0)})
    EXPECT_TRUE(Fails(core().Beat(other, {.exits = {&exit, 1}}), "never granted"));
  EXPECT_EQ(app.totals.running(), 1);
}

TEST_F(Nodes, ManyStartsComeInParts) {
  Node& node = AddNode("n", 3000);
  Submit(AppOf(Cpus(3000)));
  Orders orders = Beat(node);
  EXPECT_TRUE(orders.more);
  size_t started = orders.start.size();
  while (orders.more) started += (orders = Beat(node)).start.size();
  EXPECT_EQ(started, 3000);
}

}  // namespace
}  // namespace fairshare
