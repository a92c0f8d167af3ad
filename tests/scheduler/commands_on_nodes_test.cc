// What the core does for work that has a command: its defaults, its results, and where it is not
// sent.
#include "scheduler/inspect/explain.h"
#include "support/core_test.h"

namespace fairshare {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr double kGibibyte = 0x1p30;

class CommandsOnNodes : public CoreTest {
 protected:
  Node& AddAgent(const std::string& name,
                 NamedAmounts capacity = {{"cpu", 2}, {"memory", 64 * kGibibyte}}) {
    return Register({.node = {.name = name, .capacity = std::move(capacity), .keeps_time = true}});
  }

  NamedAmounts Filled(NamedAmounts given, bool with_command = true) {
    const RequestSpec request{.name = "r", .resources = std::move(given)};
    return Submit(AppOf(with_command ? WithCommand(request) : request)).requests[0]->spec.resources;
  }

  // Ends all that runs on the node with that exit, and returns how many it was.
  size_t EndAll(Node& node, Exit exit) {
    OrdersFor(node);
    std::vector<Exit> exits;
    for (const Allocation* const allocation : node.allocations) {
      exit.allocation = allocation->facts.id;
      exits.push_back(exit);
    }
    Beat(node, exits);
    return exits.size();
  }

  const App& SubmitTimed(absl::Duration limit) {
    RequestSpec request = WithCommand(Cpus(1));
    request.time_limit = limit;
    return Submit(AppOf(request));
  }
};

TEST_F(CommandsOnNodes, ACommandGetsCpuAndMemoryThatStillLetItsNodeFill) {
  using Amounts = NamedAmounts;
  EXPECT_EQ(Filled({{"gpu", 2}}), (Amounts{{"gpu", 2}, {"cpu", 2}, {"memory", 20 * kGibibyte}}));
  EXPECT_EQ(Filled({}), (Amounts{{"cpu", 1}, {"memory", 2 * kGibibyte}}));
  EXPECT_EQ(Filled({{"cpu", 0.01}, {"memory", 0}}),
            (Amounts{{"cpu", 0.01}, {"memory", kGibibyte / 4}}));
  EXPECT_EQ(Filled({{"gpu", 1}}, /*with_command=*/false), (Amounts{{"gpu", 1}}));
  AddAgent("small", {{"cpu", 4}, {"gpu", 8}, {"memory", 16 * kGibibyte}});
  EXPECT_EQ(Filled({{"gpu", 1}}), (Amounts{{"gpu", 1}, {"cpu", 0.5}, {"memory", 2 * kGibibyte}}));

  Start("{default_resources: {cpu: 3, memory: 5Gi, gpu: 1}, queues: [{name: default}]}");
  EXPECT_EQ(Filled({{"CPU", 1}, {"gpu", 0}}), (Amounts{{"cpu", 1}, {"memory", 5 * kGibibyte}}));
  EXPECT_TRUE(IsOk(core().Update({.app = AppId{1}, .requests = {Cpus(2)}})));
}

TEST_F(CommandsOnNodes, ANodeThatKeepsTimeIsLeftToIt) {
  Node& node = AddAgent("n");
  const App& app = SubmitTimed(absl::Seconds(4));
  OrdersFor(node);
  Wait(absl::Seconds(10));
  EXPECT_THAT(OrdersFor(node).stop, testing::IsEmpty());
  EndAll(node, {.ran = absl::Seconds(2), .ended_ago = absl::Seconds(5)});
  EXPECT_EQ(app.facts.outcome, AppOutcome::kFinished);
  EXPECT_EQ(FactsOf(1).really_started(), absl::FromUnixSeconds(3));
  EXPECT_EQ(FactsOf(1).really_ended(), absl::FromUnixSeconds(5));
}

TEST_F(CommandsOnNodes, NoReportCanBillBeyondTheGrant) {
  Node& node = AddAgent("n");
  SubmitTimed(absl::Hours(1));
  Wait(absl::Seconds(10));
  EndAll(node, {.ran = absl::Hours(99), .ended_ago = absl::Hours(5)});
  EXPECT_EQ(FactsOf(1).really_started(), absl::UnixEpoch());
  EXPECT_EQ(FactsOf(1).really_ended(), view().now);
}

TEST_F(CommandsOnNodes, ACommandThatHadEndedBeforeItsStopKeepsItsResult) {
  Node& node = AddAgent("n");
  const App& app = SubmitTimed(absl::Hours(1));
  OrdersFor(node);
  ASSERT_TRUE(IsOk(core().Drain("n", {.deadline = view().now})));
  EndAll(node, {.ran = absl::ZeroDuration()});
  EXPECT_EQ(app.facts.outcome, AppOutcome::kFinished);
}

TEST_F(CommandsOnNodes, WorkThatANodeWasNeverToldOfUsesNoAttempt) {
  Node& gone = AddAgent("gone");
  AddAgent("other");
  SubmitTimed(absl::Seconds(2));
  core().Disconnect(gone);
  Step();
  EXPECT_EQ(FactsOf(1).reason, EndReason::kNotStarted);
  EXPECT_EQ(FactsOf(2).attempt, 1);
  EXPECT_NE(FactsOf(2).node, gone.id());
}

TEST_F(CommandsOnNodes, ALostCommandRunsAgainOnlyIfItAllowsThatOrIsKnownToHaveStopped) {
  struct Case {
    Requeue requeue;
    int retries;
    bool gang;
    bool is_known_stopped;
    bool runs_again;
  };
  for (const Case& one : {Case{Requeue::kIfStopped, 0, false, false, false},
                          {Requeue::kIfStopped, 0, true, false, false},
                          {Requeue::kIfStopped, 1, false, false, true},
                          {Requeue::kAlways, 0, true, false, true},
                          {Requeue::kIfStopped, 0, false, true, true},
                          {Requeue::kNever, 0, false, true, false}}) {
    Start("queues: [{name: default}]");
    Node& lost = AddAgent("lost");
    Node& other = AddAgent("other");
    RequestSpec request = WithCommand(Cpus(one.gang ? 2 : 1, 2));
    request.requeue = one.requeue;
    request.array.retries = one.retries;
    request.placement.gang = one.gang;
    const App& app = Submit(AppOf(request));
    OrdersFor(lost);
    ASSERT_TRUE(IsOk(one.is_known_stopped ? core().Unregister("lost")
                                          : core().Remove("lost", /*force=*/true)));
    if (one.gang) EndAll(other, {.code = 143, .stopped = true});
    Step();
    EXPECT_EQ(app.facts.outcome, one.runs_again ? AppOutcome::kLive : AppOutcome::kFailed);
    EXPECT_EQ(FactsOf(1).given_up, !one.runs_again);
  }
}

TEST_F(CommandsOnNodes, ARequestThatEveryNodeRefusesFailsOnTheThird) {
  std::vector<Node*> nodes;
  for (const char* const name : {"a", "b", "c", "d"}) nodes.push_back(&AddAgent(name));
  const App& app = SubmitTimed(absl::Hours(1));
  for (size_t i = 0; i < 3; ++i)
    EXPECT_EQ(EndAll(*nodes[i], {.code = 126, .never_started = true, .refusal = "no"}), 1);
  EXPECT_EQ(app.facts.outcome, AppOutcome::kFailed);
}

TEST_F(CommandsOnNodes, ANodeThatFailsEverythingIsAvoidedForThatUserAlone) {
  Node& bad = AddAgent("bad");
  AddAgent("good");
  for (int i = 0; i < 100; ++i) Submit(AppOf(WithCommand(Cpus(1))));
  size_t failed = 0;
  for (int second = 0; second < 3600; ++second) {
    while (const size_t more = EndAll(bad, {.code = 1})) failed += more;
    Wait(absl::Seconds(1));
  }
  EXPECT_LE(failed, 20);
  const Request& waiting = *view().apps.Find(AppId{100})->requests[0];
  EXPECT_THAT(Explain(view(), waiting, 10).at(1).text, HasSubstr("stays off node bad"));
  AppSpec other = AppOf(WithCommand(Cpus(1)));
  other.settings.user = "ben";
  EXPECT_EQ(Submit(other).totals.running(), 1);
}

TEST_F(CommandsOnNodes, AFailingKeepBacksOff) {
  Node& node = AddAgent("n");
  const App& app = Submit(AppOf(WithCommand(Keep(Cpus(1)))));
  std::vector<int> starts;
  for (int second = 0; second < 20; ++second) {
    if (EndAll(node, {.code = 1}) > 0) starts.push_back(second);
    Wait(absl::Seconds(1));
  }
  EXPECT_THAT(starts, ElementsAre(0, 1, 3, 7, 15));
  EXPECT_EQ(WhyWaiting(view(), app).cause, WaitCause::kBackingOff);
  Wait(absl::Seconds(11));
  Wait(absl::Minutes(2));
  EndAll(node, {.code = 1});
  EXPECT_EQ(app.totals.running(), 1);
}

TEST_F(CommandsOnNodes, ASecondDrainKeepsWhatItDoesNotMention) {
  const Node& node = AddAgent("n");
  const absl::Time deadline = view().now + absl::Hours(1);
  ASSERT_TRUE(IsOk(core().Drain("n", {.deadline = deadline})));
  ASSERT_TRUE(IsOk(core().Drain("n", {.reason = "new driver"})));
  ASSERT_TRUE(IsOk(core().Drain("n", {})));
  EXPECT_EQ(node.facts.drain, (Drain{"new driver", deadline}));
}

TEST_F(CommandsOnNodes, OnANodeOfSeveralModelsEachRequestGetsItsOwn) {
  Register({.node = {.name = "n",
                     .capacity = {{"gpu", 3}},
                     .devices = {"0", "1", "2"},
                     .device_models = {"T4", "A100", "T4"}}});
  const auto ask_for = [&](const Selector& selector) {
    return &Submit(
        AppOf({.name = "r", .number = 3, .resources = {{"gpu", 1}}, .selector = selector}));
  };
  EXPECT_EQ(ask_for({{"gpu_model", {"A100"}}})->totals.running(), 1);
  EXPECT_TRUE(FactsOf(1).heavy.get()->devices.contains("1"));
  EXPECT_EQ(ask_for({{"gpu_model!", {"T4"}}})->totals.running(), 0);
  EXPECT_EQ(ask_for({{"gpu_model", {"T4"}}})->totals.running(), 2);
}

TEST_F(CommandsOnNodes, AFailedAppKeepsItsEnvironmentForAWeek) {
  Node& node = AddAgent("n");
  const App& app = SubmitTimed(absl::Hours(1));
  EndAll(node, {.code = 1});
  Wait(absl::Hours(7 * 24 - 1));
  EXPECT_FALSE(app.requests[0]->spec.command->environment.empty());
  Wait(absl::Hours(1));
  EXPECT_TRUE(app.requests[0]->spec.command->environment.empty());
}

TEST_F(CommandsOnNodes, EqualEnvironmentsAreKeptOnce) {
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(IsOk(core().Submit(AppOf(WithCommand(Cpus(1))))));
  EXPECT_EQ(view().changes.environments.size(), 1);
  const auto variables_of = [&](uint64_t id) {
    return view().apps.Find(AppId{id})->requests[0]->spec.command->environment.variables().data();
  };
  EXPECT_EQ(variables_of(1), variables_of(3));
  for (const uint64_t id : {1, 2, 3}) {
    EXPECT_THAT(view().changes.forgotten.environments, testing::IsEmpty());
    ASSERT_TRUE(IsOk(core().Cancel(AppId{id})));
  }
  EXPECT_EQ(view().changes.forgotten.environments.size(), 1);
}

TEST_F(CommandsOnNodes, AUserWhoseEndedAppsAreLargeLosesOnlyTheirOwn) {
  Start("queues: [{name: default}]", {.retention = {.bytes_of_user = 10'000}});
  Node& node = AddAgent("n");
  for (int i = 0; i < 20; ++i) {
    AppSpec app = AppOf(Cpus(1));
    app.settings.user = i == 0 ? "ben" : "ana";
    app.requests[0].command =
        std::make_shared<const Command>(Command{.arguments = {std::string(1000, 'x')}});
    Submit(app);
    EndAll(node, {});
  }
  EXPECT_NE(view().apps.Find(AppId{1}), nullptr);
  EXPECT_EQ(view().apps.Find(AppId{2}), nullptr);
  EXPECT_NE(view().apps.Find(AppId{20}), nullptr);
}

TEST_F(CommandsOnNodes, OneNameInTwoSpellingsIsOneQueue) {
  const std::string composed = "caf\xC3\xA9";
  const std::string decomposed = "cafe\xCC\x81";
  EXPECT_TRUE(Fails(
      ParseQueueFile(absl::StrCat("queues: [{name: ", composed, "}, {name: ", decomposed, "}]")),
      "is also the name"));
  Start(absl::StrCat("queues: [{name: ", decomposed, "}]"));
  EXPECT_EQ(Submit(AppOf(Cpus(1), composed)).queue, Submit(AppOf(Cpus(1), decomposed)).queue);
  Start("{routing: [{to: '{requested}', create: true}], queues: [{name: default}]}");
  const Queue* const created = Submit(AppOf(Cpus(1), decomposed)).queue;
  EXPECT_EQ(Submit(AppOf(Cpus(1), composed)).queue, created);
}

}  // namespace
}  // namespace fairshare
