#include <cmath>

#include "scheduler/inspect/wait_reason.h"
#include "support/core_test.h"

namespace fairshare {
namespace {

using testing::ElementsAre;

class Apps : public CoreTest {
 protected:
  const App& SubmitOpen(const RequestSpec& request) {
    AppSpec spec = AppOf(request);
    spec.settings.lease = absl::Seconds(30);
    return Submit(spec);
  }

  absl::Status Update(const AppUpdate& update) {
    const absl::Status status = core().Update(update).status();
    Step();
    return status;
  }
};

TEST_F(Apps, EndFailedIfAnyAllocationFailedButRunTheRest) {
  Node& node = AddNode("n", 1);
  const App& app = Submit(AppOf(Cpus(2)));
  EXPECT_THAT(Started(Beat(node, {Done(1, 3)})), ElementsAre(2));
  Beat(node, {Done(2)});
  EXPECT_EQ(app.facts.outcome, AppOutcome::kFailed);
  EXPECT_EQ(FactsOf(1).reason, EndReason::kFailed);
  EXPECT_EQ(FactsOf(1).exit_code, 3);
  EXPECT_EQ(FactsOf(2).index, 1);
}

TEST_F(Apps, LoweringTheNumberKillsNothing) {
  AddNode("n", 8);
  const App& app = Submit(AppOf(Keep(Cpus(4))));
  ASSERT_TRUE(IsOk(Update({.app = app.id(), .requests = {Keep(Cpus(1))}})));
  EXPECT_EQ(app.totals.running(), 4);
}

TEST_F(Apps, ReleasingAndLoweringTogetherGrantsNothingAndCanBeRepeated) {
  AddNode("n", 8);
  const App& app = Submit(AppOf(Keep(Cpus(4))));
  for (int repeat = 0; repeat < 2; ++repeat) {
    ASSERT_TRUE(IsOk(
        Update({.app = app.id(), .requests = {Keep(Cpus(3))}, .releases = {AllocationId{2}}})));
    EXPECT_EQ(app.totals.running(), 3);
    EXPECT_EQ(app.finished, 1);
    EXPECT_EQ(view().allocations.last_id(), AllocationId{4});
  }
}

TEST_F(Apps, RepeatingTheReleaseThatEndedTheAppSucceeds) {
  AddNode("n", 8);
  const App& app = Submit(AppOf(Cpus(1)));
  const AppUpdate release{.app = app.id(), .releases = {AllocationId{1}}};
  ASSERT_TRUE(IsOk(Update(release)));
  EXPECT_EQ(app.facts.outcome, AppOutcome::kFinished);
  EXPECT_TRUE(IsOk(Update(release)));
  EXPECT_TRUE(Fails(Update({.app = app.id(), .requests = {Cpus(5)}}), "has ended"));
}

TEST_F(Apps, ARefusedUpdateChangesNothing) {
  AddNode("n", 8);
  const App& app = Submit(AppOf(Cpus(2)));
  Submit(AppOf(Cpus(1)));
  EXPECT_TRUE(Fails(
      Update(
          {.app = app.id(), .requests = {Cpus(5)}, .releases = {AllocationId{1}, AllocationId{3}}}),
      "has no allocation 3"));
  EXPECT_TRUE(
      Fails(Update({.app = app.id(), .releases = {AllocationId{99}}}), "has no allocation 99"));
  EXPECT_TRUE(Fails(Update({.app = app.id(), .requests = {Cpus(5, 2)}}),
                    "only its number, time limit and max_parallel can change"));
  EXPECT_TRUE(
      Fails(Update({.app = app.id(), .requests = {Keep(Cpus(5))}}), "between count and keep"));
  EXPECT_TRUE(Fails(Update({.app = AppId{7}}), "there is no app 7"));
  EXPECT_EQ(app.totals.running(), 2);
  EXPECT_EQ(app.totals.pending(), 0);
}

TEST_F(Apps, BadSubmissionsNameTheCauseAndUseNoId) {
  const auto submit = [&](const auto& spoil) {
    AppSpec spec = AppOf(Cpus(1));
    spoil(spec, spec.requests[0]);
    return core().Submit(spec);
  };
  EXPECT_TRUE(
      Fails(submit([](AppSpec& app, auto&) { app.settings.name = ""; }), "app name is empty"));
  EXPECT_TRUE(
      Fails(submit([](AppSpec& app, auto&) { app.settings.weight = std::nan(""); }), "weight"));
  EXPECT_TRUE(Fails(submit([](AppSpec& app, auto&) { app.queue = "defualt"; }),
                    "did you mean \"root.default\""));
  EXPECT_TRUE(Fails(submit([](AppSpec& app, auto&) { app.queue = "root"; }), "holds queues"));
  EXPECT_TRUE(
      Fails(submit([](AppSpec& app, auto&) { app.requests.push_back(Cpus(1)); }), "given twice"));
  EXPECT_TRUE(Fails(submit([](auto&, RequestSpec& r) { r.number = 0; }), "asks for nothing"));
  EXPECT_TRUE(Fails(submit([](auto&, RequestSpec& r) { r.number = -1; }), "count is negative"));
  EXPECT_TRUE(
      Fails(submit([](auto&, RequestSpec& r) { r.number = 10'000'001; }), "limit of 10000000"));
  EXPECT_TRUE(
      Fails(submit([](auto&, RequestSpec& r) { r.resources = {{"cpu", 0}}; }), "no resources"));
  EXPECT_TRUE(
      Fails(submit([](auto&, RequestSpec& r) { r.resources = {{"cpu", -1}}; }), "negative"));
  EXPECT_TRUE(Fails(submit([](auto&, RequestSpec& r) { r.resources = {{"cpus", 1}}; }),
                    "did you mean \"cpu\""));
  EXPECT_TRUE(Fails(submit([](auto&, RequestSpec& r) { r = Cpus(10'000'000, 1e12); }),
                    "total demand of cpu"));
  EXPECT_TRUE(Fails(submit([](auto&, RequestSpec& r) { r.selector["rack"] = {}; }),
                    "no value for \"rack\""));
  EXPECT_EQ(Submit(AppOf(Cpus(1))).id(), AppId{1});
}

TEST_F(Apps, ARetriedSubmitMakesOneApp) {
  AppSpec spec = AppOf(Cpus(1));
  spec.settings.retry_key = "key";
  EXPECT_EQ(Submit(spec).id(), AppId{1});
  EXPECT_EQ(Submit(spec).id(), AppId{1});
  spec.settings.user = "ben";
  EXPECT_EQ(Submit(spec).id(), AppId{2});
  spec.requests[0] = Cpus(1, 2);
  EXPECT_TRUE(Fails(core().Submit(spec), absl::StatusCode::kAlreadyExists, "different app"));
}

TEST_F(Apps, AnUnnamedQueueIsTheOnlyLeaf) {
  Start("queues: [{name: Lab, queues: [{name: x}]}]");
  EXPECT_EQ(Submit(AppOf(Cpus(1))).facts.queue, "root.Lab.x");
  EXPECT_EQ(Submit(AppOf(Cpus(1), "lab.X")).facts.queue, "root.Lab.x");
  Start("queues: [{name: a}, {name: b}]");
  EXPECT_TRUE(Fails(core().Submit(AppOf(Cpus(1))), "names no queue"));
}

TEST_F(Apps, ANameMeansTheCallersOwnUnlessItSaysWhose) {
  AppSpec bens = AppOf(Cpus(1));
  bens.settings.user = "ben";
  for (const AppSpec& spec : {AppOf(Cpus(1)), bens, bens}) Submit(spec);
  EXPECT_EQ(view().apps.RequireNamed("job", "ana").value()->id(), AppId{1});
  EXPECT_TRUE(Fails(view().apps.RequireNamed("job", "ben"), "ids: 2, 3"));
  for (const uint64_t id : {3, 2, 1}) ASSERT_TRUE(IsOk(core().Cancel(AppId{id})));
  EXPECT_EQ(view().apps.RequireNamed("job", "ana").value()->id(), AppId{1});
  EXPECT_EQ(view().apps.RequireNamed("ben/job", "ana").value()->id(), AppId{3});
  EXPECT_TRUE(Fails(view().apps.RequireNamed("job", "cy"), "you have no app named"));
  EXPECT_TRUE(Fails(view().apps.RequireNamed("jobs", "ana"), "no app named"));
}

TEST_F(Apps, AnOpenAppOutlivesItsRequestsUntilItIsClosed) {
  Node& node = AddNode("n", 8);
  const App& app = SubmitOpen(Cpus(1));
  Beat(node, {Done(1)});
  EXPECT_TRUE(app.live());
  ASSERT_TRUE(IsOk(Update({.app = app.id(), .epoch = 1, .requests = {Cpus(2)}})));
  ASSERT_TRUE(IsOk(core().Close(app.id(), 1)));
  EXPECT_EQ(app.facts.outcome, AppOutcome::kFinished);
  EXPECT_EQ(FactsOf(2).reason, EndReason::kAppClosed);
}

TEST_F(Apps, ALeaseIsRenewedByCallsAndEndsTheAppWhenItRunsOut) {
  AddNode("n", 8);
  const App& app = SubmitOpen(Cpus(1));
  Wait(absl::Seconds(29));
  ASSERT_TRUE(IsOk(Update({.app = app.id(), .epoch = 1})));
  Wait(absl::Seconds(29));
  EXPECT_TRUE(app.live());
  Wait(absl::Seconds(1));
  EXPECT_EQ(app.facts.outcome, AppOutcome::kLeaseExpired);
  EXPECT_EQ(QueueAt("root").totals.running(), 0);
  EXPECT_TRUE(Fails(Update({.app = app.id(), .epoch = 1}), "lease ran out"));
}

TEST_F(Apps, AttachingShutsOutTheOlderEpoch) {
  const App& app = SubmitOpen(Cpus(1));
  for (int repeat = 0; repeat < 2; ++repeat)
    EXPECT_EQ(core().Attach(app.id(), "key").value()->facts.epoch, 2);
  EXPECT_TRUE(Fails(Update({.app = app.id(), .epoch = 1}), "at epoch 2, not 1"));
  EXPECT_TRUE(Fails(core().Close(app.id(), 1), "at epoch 2"));
  EXPECT_TRUE(IsOk(Update({.app = app.id(), .epoch = 2})));
}

TEST_F(Apps, ACancelledCommandKeepsItsRoomUntilTheNodeHasStoppedIt) {
  Node& node = AddNode("n", 1);
  const App& app = Submit(AppOf(WithCommand(Cpus(5))));
  const App& next = Submit(AppOf(Cpus(1)));
  Beat(node);
  ASSERT_TRUE(IsOk(core().Cancel(app.id())));

  for (int repeat = 0; repeat < 2; ++repeat)
    EXPECT_THAT(Beat(node).stop, ElementsAre(AllocationId{1}));
  EXPECT_EQ(next.totals.running(), 0);
  EXPECT_THAT(Started(Beat(node, {Done(1, 143)})), ElementsAre(2));
  EXPECT_TRUE(app.requests[0]->spec.command->environment.empty());
  EXPECT_EQ(FactsOf(1).reason, EndReason::kCancelled);
  EXPECT_TRUE(app.retired());
}

TEST_F(Apps, OnlyTheLatestEndedOnesAreRemembered) {
  Start("queues: [{name: default}]", {.retention = {.apps = 2, .allocations = 3}});
  Node& node = AddNode("n", 8);
  const App& steady = Submit(AppOf(Keep(Cpus(1))));
  for (uint64_t id = 1; id <= 10; ++id) Beat(node, {Done(id)});
  EXPECT_EQ(view().allocations.size(), 4);
  EXPECT_EQ(steady.events.forgotten(), 14);
  EXPECT_EQ(steady.events.at(15).facts.id, AllocationId{8});
  for (int i = 0; i < 5; ++i) ASSERT_TRUE(IsOk(core().Cancel(Submit(AppOf(Cpus(1))).id())));
  Step();
  EXPECT_EQ(view().apps.by_id().size(), 3);
  EXPECT_TRUE(Fails(view().apps.Require(AppId{2}), "too long ago"));
}

TEST_F(Apps, SayWhyTheyWait) {
  Start("queues: [{name: default}, {name: small, max: {cpu: 2}}]");
  const auto why = [&](const AppSpec& spec) { return WhyWaiting(view(), Submit(spec)).text; };
  RequestSpec picky = Cpus(1);
  picky.selector["model"] = {"H100", "A100"};
  AddNode("n", 4);
  EXPECT_EQ(why(AppOf(picky)), "no node with model=A100|H100 is in the cluster");
  EXPECT_EQ(why(AppOf(Cpus(1, 5))), "no node could hold cpu=5, even when empty");
  EXPECT_EQ(why(AppOf(Cpus(1, 3), "small")),
            "needs 3 cpu, but the max of root.small is 2 (queues.yaml:1)");
  EXPECT_EQ(why(AppOf(Cpus(3), "small")), "root.small holds 2 of its max of 2 cpu (queues.yaml:1)");
  EXPECT_EQ(why(AppOf(Cpus(1, 3))), "no node has cpu=3 free");
}

}  // namespace
}  // namespace fairshare
