#include "scheduler/accounting/history.h"
#include "scheduler/inspect/explain.h"
#include "support/core_test.h"

namespace fairshare {
namespace {

class Policies : public CoreTest {
 protected:
  static AppSpec By(const std::string& user, AppSpec app, std::vector<std::string> groups = {}) {
    app.settings.user = user;
    app.settings.groups = std::move(groups);
    return app;
  }

  absl::Status Reload(const std::string& queue_file) {
    absl::Status status = core().Reload(ParseQueueFile(queue_file).value());
    Step();
    return status;
  }

  std::vector<std::string> Explained(const App& app) const {
    std::vector<std::string> lines;
    for (const WaitReason& reason : Explain(view(), *app.requests[0])) lines.push_back(reason.text);
    return lines;
  }
};

TEST_F(Policies, AUsersLastAppLeavesNoAccountAndNoCreatedQueue) {
  Start(
      "{routing: [{to: 'people.{user}', create: true}], queues: [{name: people, child_template: "
      "{max: {cpu: 2}}}]}");
  AddNode("n", 8);
  const App& app = Submit(By("ana.b@example.org", AppOf(Cpus(5)), {"ml"}));
  EXPECT_EQ(app.facts.queue, "root.people.ana_dot_b@example_dot_org");
  EXPECT_EQ(QueueAt("root").accounts.at({Holder::kGroup, "ml"}).totals.running(), 2);
  ASSERT_TRUE(IsOk(core().Cancel(app.id())));
  EXPECT_TRUE(Fails(core().Submit(By("ben", AppOf(Cpus(-1)))), "negative"));
  Step();
  EXPECT_TRUE(QueueAt("root").accounts.empty());
  EXPECT_EQ(view().tree.queues().size(), 2);
}

TEST_F(Policies, AnExplanationSaysIfItLookedAtOnlySomeNodes) {
  for (const char* const name : {"a", "b", "c"}) AddNode(name, 1);
  const Request& request = *Submit(AppOf(Cpus(1, 2))).requests[0];
  EXPECT_THAT(Explain(view(), request, 2).front().text,
              testing::EndsWith("of the first 2 nodes, 2 with too little cpu in all"));
  EXPECT_THAT(Explain(view(), request, 3).front().text,
              testing::EndsWith("of 3 nodes, 3 with too little cpu in all"));
}

TEST_F(Policies, TheFirstRuleThatGivesAUsableLeafWins) {
  Start(R"(
routing:
  - {to: "{requested}", or_next: true}
  - {to: "teams.{group}"}
  - {to: "projects.{label:project}", create: true}
  - {to: default, if: {users: [guest]}}
queues:
  - {name: default}
  - {name: projects, child_template: {}}
  - {name: teams, submit: {groups: [ml]}, admin: {users: [boss]}, queues: [{name: ml}, {name: sre, submit: {groups: [sre]}}]})");
  EXPECT_EQ(Submit(By("ana", AppOf(Cpus(1), "sre"), {"other", "ml"})).facts.queue, "root.teams.ml");
  EXPECT_EQ(Submit(By("ana", AppOf(Cpus(1), "teams.sre"), {"ml"})).facts.queue, "root.teams.ml");
  EXPECT_EQ(Submit(By("boss", AppOf(Cpus(1), "teams.sre"))).facts.queue, "root.teams.sre");
  EXPECT_EQ(Submit(By("guest", AppOf(Cpus(1)))).facts.queue, "root.default");
  AppSpec labelled = AppOf(Cpus(1));
  labelled.settings.labels["project"] = "v1.2";
  EXPECT_EQ(Submit(labelled).facts.queue, "root.projects.v1_dot_2");
  EXPECT_TRUE(Fails(core().Submit(By("ben", AppOf(Cpus(1), "teams.ml"))),
                    "may not submit to root.teams.ml"));
}

TEST_F(Policies, ARemovedQueueDrainsAndCanComeBack) {
  Start("queues: [{name: a, max: {cpu: 2}}, {name: b}]");
  AddNode("n", 4);
  const App& app = Submit(AppOf(Cpus(3), "a"));
  ASSERT_TRUE(IsOk(Reload("queues: [{name: b}]")));
  EXPECT_EQ(QueueAt("a").origin, QueueOrigin::kDraining);
  EXPECT_TRUE(Fails(core().Update({.app = app.id(), .requests = {Cpus(4)}}), "takes no new"));
  EXPECT_TRUE(Fails(core().Submit(AppOf(Cpus(1), "a")), "takes no new apps"));
  ASSERT_TRUE(IsOk(Reload("queues: [{name: b}, {name: a, max: {cpu: 1}}]")));
  EXPECT_EQ(QueueAt("a").origin, QueueOrigin::kFile);
  EXPECT_EQ(app.totals.running(), 2) << "it kept its max while it drained";
}

TEST_F(Policies, ABusyLeafThatIsSplitDrainsUnderItsOldCaps) {
  Start("queues: [{name: a, max: {cpu: 2}}]");
  AddNode("n", 4);
  const App& app = Submit(AppOf(Cpus(3), "a"));
  ASSERT_TRUE(IsOk(Reload("queues: [{name: a, queues: [{name: x}]}]")));
  EXPECT_EQ(app.queue->origin, QueueOrigin::kDraining);
  EXPECT_EQ(Submit(AppOf(Cpus(1), "a.x")).totals.running(), 1);
  ASSERT_TRUE(IsOk(Reload("queues: [{name: a, queues: [{name: x}, {name: y}]}]")));
  EXPECT_EQ(app.totals.running(), 2);
}

TEST_F(Policies, AMoveMustFitTheLimitsOfTheNewPathOnly) {
  Start(
      "{limits: [{user: ana, max: {cpu: 4}}], queues: [{name: a}, {name: b}, {name: c, limits: "
      "[{user: '*', max: {cpu: 3}}]}]}");
  AddNode("n", 8);
  const App& app = Submit(AppOf(Cpus(9), "a"));
  EXPECT_TRUE(Fails(core().Move(app.id(), "c"),
                    "holds 4 cpu, but the limit in root.c (queues.yaml:1) has room for only 3"));
  ASSERT_TRUE(IsOk(core().Move(app.id(), "b")));
  Step();
  EXPECT_EQ(QueueAt("b").totals.running(), 4);
  EXPECT_TRUE(QueueAt("a").accounts.empty());
}

TEST_F(Policies, NeitherAMoveNorAnUpdateNorARequestedPathGetsAroundTheRules) {
  const std::string rules = R"(
routing:
  - {to: sandbox, if: {groups: [interns]}}
  - {to: "{requested}", create: true}
  - {to: "people.{user}", create: true}
queues:
  - {name: people, child_template: {submit: {users: ["{user}"]}}}
  - {name: sandbox}
  - name: big
)";
  Start(rules);
  EXPECT_TRUE(Fails(core().Move(Submit(By("ian", AppOf(Cpus(1)), {"interns"})).id(), "big"),
                    "send this user's apps to root.sandbox"));
  EXPECT_TRUE(Fails(core().Submit(By("bob", AppOf(Cpus(1), "people.ana.x"))), "no queue"));
  EXPECT_EQ(Submit(AppOf(Cpus(1))).facts.queue, "root.people.ana");
  EXPECT_TRUE(Fails(core().Submit(By("bob", AppOf(Cpus(1), "people.ana"))), "may not submit"));
  const App& app = Submit(AppOf(Cpus(2), "big"));
  ASSERT_TRUE(IsOk(Reload(rules + "    submit: {users: [boss]}")));
  EXPECT_TRUE(Fails(core().Update({.app = app.id(), .requests = {Cpus(3)}}), "may not submit"));
  EXPECT_TRUE(IsOk(core().Update({.app = app.id(), .requests = {Cpus(1)}})));
}

TEST_F(Policies, ARemovedOverrideFallsBackToTheTemplateAndNewHistoryStartsFromNothing) {
  Start("{child_template: {max: {cpu: 2}}, queues: [{name: ana}]}");
  AddNode("n", 4);
  Submit(AppOf(Cpus(4), "ana"));
  Wait(absl::Hours(9));
  ASSERT_TRUE(IsOk(Reload(
      "{child_template: {max: {cpu: 2}}, queues: [{name: ana}], history: {half_life: 1h}}")));
  EXPECT_EQ(PastUsageAt(QueueAt("ana"), view().now, view().tree), 0);
  ASSERT_TRUE(IsOk(Reload("child_template: {max: {cpu: 2}}")));
  EXPECT_EQ(Submit(AppOf(Cpus(1), "ana")).queue->max[kCpu], 2000);
}

TEST_F(Policies, UpdatesChangePriorityAndTheTimeLimitOfWhatRuns) {
  AddNode("n", 1);
  const App& first = Submit(AppOf(Cpus(5)));
  Submit(AppOf(Cpus(5)));
  const App& third = Submit(AppOf(Cpus(5)));
  RequestSpec limited = Cpus(5);
  limited.time_limit = absl::Minutes(1);
  ASSERT_TRUE(IsOk(core().Update({.app = third.id(), .priority = 3})));
  ASSERT_TRUE(IsOk(core().Update({.app = first.id(), .requests = {limited}})));
  Wait(absl::Minutes(1));
  EXPECT_EQ(FactsOf(1).reason, EndReason::kTimeLimit);
  EXPECT_EQ(third.totals.running(), 1);
}

TEST_F(Policies, HistoryLowersWeightsButNeverAMin) {
  Start("{history: {half_life: 1h}, queues: [{name: a, min: {cpu: 4}}, {name: b}]}");
  AddNode("n", 10);
  Submit(AppOf(Cpus(100), "a"));
  Wait(absl::Hours(1));
  Submit(AppOf(Cpus(100), "b"));
  core().RenewShares();
  EXPECT_DOUBLE_EQ(PastUsageAt(QueueAt("a"), view().now, view().tree), 0.5);
  EXPECT_DOUBLE_EQ(QueueAt("a").effective_weight, 0.5);
  EXPECT_EQ(QueueAt("a").fair_share[kCpu], 4000);
}

TEST_F(Policies, ExplanationsGiveTheNumbersAndThePlaceInTheFile) {
  using testing::ElementsAre;
  Start(
      "queues:\n  - name: team\n    limits: [{user: ana, max: {cpu: 2}}]\n  - {name: ml, policy: "
      "fifo}\n  - name: poor\n");
  AddNode("a", 4, {{"rack", "a"}});
  AddNode("b", 4);
  AddNode("c", 1, {{"rack", "a"}});
  EXPECT_THAT(Explained(Submit(AppOf(Cpus(3), "team"))),
              ElementsAre("user ana holds 2 of the 2 cpu allowed in root.team (queues.yaml:3)"));
  Submit(AppOf(Cpus(100), "ml"));
  Submit(AppOf(Cpus(100), "poor"));
  RequestSpec picky = Cpus(1, 2);
  picky.selector["rack"] = {"a"};
  const App& last = Submit(AppOf(picky, "ml"));
  core().RenewShares();
  EXPECT_THAT(Explained(last),
              ElementsAre("needs cpu=2 on one node; of 3 nodes, 1 with too little cpu free, 1 with "
                          "too little cpu in all, 1 without rack=a",
                          "no room is held for it, as root.ml already uses or holds its share",
                          "2nd in line in root: root.ml uses 200% of its share; it is the turn of "
                          "root.poor, which uses 0% of its share",
                          testing::StartsWith("2nd in line in root.ml")));
}

TEST_F(Policies, AppsThatALimitBarsCostAHeartbeatNothing) {
  Start(
      "queues: [{name: q, limits: [{user: '*', max: {cpu: 1}}, {user: busy, max: {cpu: 9999}}]}]");
  Node& node = AddNode("n", 510);
  for (int i = 0; i < 2000; ++i)
    ASSERT_TRUE(IsOk(core().Submit(By("u" + std::to_string(i % 500), AppOf(Cpus(9))))));
  Step();
  Submit(By("busy", AppOf(Cpus(1000))));
  for (const uint64_t id : {505, 1}) {
    const int64_t before = view().placer.visits();
    Beat(node, {Done(id)});
    EXPECT_EQ(QueueAt("q").totals.running(), 510);
    EXPECT_LE(view().placer.visits() - before, 12);
  }
}

}  // namespace
}  // namespace fairshare
