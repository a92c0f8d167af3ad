#include <spdlog/spdlog.h>

#include "server/simulated_daemon.h"
#include "store/portrait.h"
#include "support/core_test.h"
#include "support/random_cluster.h"

namespace fairshare {
namespace {

class Restarts : public testing::Test {
 protected:
  Restarts() {
    spdlog::set_level(spdlog::level::off);
    EXPECT_TRUE(IsOk(CreateSqliteStore("db", FakeDisk::kName)));
  }

  void Start(const Config& config, const SchedulerOptions& options = {},
             absl::Time now = absl::UnixEpoch()) {
    daemon.reset();
    daemon = SimulatedDaemon::Start(config, options, now).value();
    EXPECT_THAT(Audit(view()), testing::IsEmpty());
  }
  void Start(const std::string& queue_file) { Start(ParseQueueFile(queue_file).value()); }

  const CoreView& view() const { return daemon->scheduler.view(); }

  void Submit(const AppSpec& app) const {
    daemon->Do([&](Scheduler& core) { EXPECT_TRUE(IsOk(core.Submit(app))); });
  }
  void Register(const Registration& node) const {
    daemon->Do([&](Scheduler& core) { EXPECT_TRUE(IsOk(core.Register({node}))); });
  }

  FakeDisk disk{1};
  std::unique_ptr<SimulatedDaemon> daemon;
};

void RandomCommand(Dice& dice, const std::vector<std::string>& leaves, Scheduler& core) {
  const std::string name = absl::StrCat("n", dice.Between(0, 5));
  Node* const node = core.view().nodes.Find(name);
  const App* const app =
      core.view().apps.Find(AppId{Number(core.view().apps.last_id()) - dice.Below(6)});
  const int roll = dice.Between(1, 20);
  if (node == nullptr || node->must_register || roll == 1) {
    Registration registration{.node = RandomNode(dice, name)};
    AddRandomHeavy(dice, leaves, registration.node);
    EXPECT_TRUE(IsOk(core.Register({registration})));
  } else if (roll == 2) {
    EXPECT_TRUE(
        IsOk(dice.OneIn(2)
                 ? core.Unregister(name)
                 : (node->draining ? core.Undrain(name)
                                   : core.Drain(name, {"repair", core.view().now + absl::Hours(9)}))
                       .status()));
  } else if (app == nullptr || roll <= 5) {
    AppSpec spec = RandomApp(dice, leaves);
    spec.settings.groups = {"lab"};
    AddRandomPlacement(dice, /*heavy=*/true, spec.requests.back());
    if (dice.OneIn(3)) spec.settings.lease = absl::Hours(1);
    EXPECT_TRUE(IsOk(core.Submit(spec)));
  } else if (roll <= 8) {
    EXPECT_TRUE(IsOk(app->open() && app->live() && dice.OneIn(2) ? core.Attach(app->id(), "")
                                                                 : core.Cancel(app->id())));
  } else if (roll <= 10 && app->live()) {
    AppUpdate update{
        .app = app->id(), .epoch = app->facts.epoch, .requests = {app->requests[0]->spec}};
    update.requests[0].number = app->requests[0]->gang ? 0 : dice.Between(0, 6);
    if (app->newest != nullptr) update.releases = {app->newest->facts.id};
    EXPECT_TRUE(IsOk(core.Update(update)));
  } else if (!node->allocations.empty()) {
    const Allocation& allocation = *dice.From(node->allocations);
    // The pause of a keep that fails is not stored.
    const bool may_fail = allocation.request->spec.mode == RequestMode::kCount;
    const Exit exit{allocation.facts.id, may_fail ? dice.Between(0, 1) : 0};
    EXPECT_TRUE(IsOk(core.Beat(*node, {.exits = {&exit, 1}})));
  }
}

TEST_F(Restarts, ShowUsersExactlyWhatTheySawBefore) {
  Dice dice(7);
  std::vector<std::string> leaves;
  const Config config = RandomConfig(dice, leaves);
  const SchedulerOptions forgetful{.retention = {.apps = 3, .allocations = 12, .nodes = 1}};
  Start(config, forgetful);
  for (int round = 0; round < 40; ++round) {
    for (int step = 0; step < 25; ++step)
      daemon->Do([&](Scheduler& core) { RandomCommand(dice, leaves, core); });
    // What was forgotten leaves the store with the next change.
    std::string before;
    daemon->Do([&](Scheduler& core) {
      EXPECT_TRUE(IsOk(core.Submit(RandomApp(dice, leaves))));
      core.ScheduleFully();
      before = PortraitOf(core.view());
    });
    ASSERT_TRUE(IsOk(dice.OneIn(3) ? daemon->journal.Compact() : absl::OkStatus()));
    Start(config, forgetful);
    ASSERT_EQ(PortraitOf(view()), before) << "round " << round;
  }
}

TEST_F(Restarts, HeartbeatsThatChangeNothingWriteNothing) {
  Start("queues: [{name: a}]");
  Register({.node = {.name = "n", .capacity = {{"cpu", 1}}}});
  Submit(AppOf(Cpus(5)));
  const uint64_t commits = daemon->journal.last();
  for (uint64_t sequence = 1; sequence < 10; ++sequence) {
    daemon->Do([&](Scheduler& core) {
      EXPECT_TRUE(IsOk(core.Beat(*view().nodes.Find("n"), {.sequence = sequence})));
    });
  }
  EXPECT_EQ(daemon->journal.last(), commits);
}

TEST_F(Restarts, NoAnswerLeavesBeforeTheBatchesBeforeItAreStored) {
  Start("queues: [{name: a}]");
  std::vector<std::string> sent;
  const auto step = [&](const std::string& name, const std::function<void(Scheduler&)>& apply) {
    daemon->loop.Step(view().now, {std::make_shared<ScriptedTask>(apply, [&, name](Scheduler&) {
                        return [&, name] { sent.push_back(name); };
                      })});
  };
  step("submit", [](Scheduler& core) { EXPECT_TRUE(IsOk(core.Submit(AppOf(Cpus(1))))); });
  step("query", [](Scheduler&) {});
  EXPECT_THAT(sent, testing::IsEmpty());
  ASSERT_TRUE(IsOk(daemon->commits.CommitWaiting()));
  EXPECT_THAT(sent, testing::ElementsAre("submit", "query"));

  step("lost", [](Scheduler& core) { EXPECT_TRUE(IsOk(core.Submit(AppOf(Cpus(1))))); });
  disk.FailAfter(0);
  EXPECT_FALSE(daemon->commits.CommitWaiting().ok());
  step("query of what was lost", [](Scheduler&) {});
  EXPECT_EQ(sent.size(), 2);
}

TEST_F(Restarts, EachNodeGetsAFreshGracePeriodAndKeepsItsWork) {
  const Config config = ParseQueueFile("queues: [{name: a}]").value();
  const SchedulerOptions options{
      .timeouts = {.node_unreachable = absl::Seconds(30), .node_lost = absl::Minutes(5)}};
  Start(config, options);
  Register({.node = {.name = "late", .capacity = {{"cpu", 2}}}});
  Submit(AppOf(Cpus(1)));
  const absl::Time restart = absl::UnixEpoch() + absl::Hours(9);
  Start(config, options, restart);
  Submit(AppOf(Cpus(1)));
  daemon->scheduler.AdvanceTo(restart + absl::Seconds(299));
  EXPECT_EQ(view().tree.root().totals.running(), 1);
  Register({.node = {.name = "late", .capacity = {{"cpu", 2}}},
            .order_cursor = AllocationId{1},
            .running = {{AllocationId{1}}}});
  EXPECT_EQ(view().tree.root().totals.running(), 2);
  EXPECT_EQ(view().allocations.last_id(), AllocationId{2});
}

TEST_F(Restarts, WorkInARemovedOrShrunkQueueDrains) {
  Start(
      "{resources: {scratch: bytes}, queues: [{name: gone, queues: [{name: x}]}, {name: split}, "
      "{name: cut}]}");
  const Registration node{.node = {.name = "n", .capacity = {{"cpu", 9}, {"scratch", 10}}}};
  Register(node);
  for (const char* const queue : {"gone.x", "split", "cut"}) Submit(AppOf(Cpus(3), queue));
  Start("queues: [{name: gone}, {name: split, queues: [{name: y}]}, {name: cut, max: {cpu: 1}}]");
  Register(node);
  EXPECT_EQ(view().tree.root().totals.running(), 9);
  EXPECT_EQ(view().kinds.unit(*view().kinds.Find("scratch")), Unit::kBytes);
  EXPECT_EQ(view().apps.Find(AppId{2})->facts.queue, "root.split.(draining)");
  EXPECT_TRUE(
      Fails(daemon->scheduler.Submit(AppOf(Cpus(1), "gone.x")), "no longer in the queue file"));
  Submit(AppOf(Cpus(1), "gone"));
  daemon->Do([](Scheduler& core) {
    EXPECT_TRUE(IsOk(core.Cancel(AppId{1})));
    core.RenewShares();
  });
  EXPECT_EQ(view().tree.Find("gone.x"), nullptr);
  EXPECT_THAT(Audit(view()), testing::IsEmpty());
}

TEST_F(Restarts, SpareVictimsAndPreemptNobodyUntilAllNodesAreBack) {
  const std::string queues = "{preemption: {share_after: 0s}, queues: [{name: a}, {name: b}]}";
  const auto node = [](const char* name) {
    return Registration{.node = {.name = name, .capacity = {{"cpu", 1}}}};
  };
  const auto leaving = [&] { return view().tree.root().leaving[kCpu]; };
  Start(queues);
  Register(node("n1"));
  Register(node("n2"));
  Submit(AppOf(Cpus(2), "a"));
  Submit(AppOf(Cpus(1), "b"));
  ASSERT_EQ(leaving(), 1000);

  Start(queues);
  EXPECT_EQ(leaving(), 0);
  v1::AppEvent event;
  DescribeEvent(view(), *view().apps.Find(AppId{1}), 4, event);
  EXPECT_EQ(event.type(), v1::APP_EVENT_TYPE_SPARED);
  Register(node("n1"));
  EXPECT_EQ(leaving(), 0);
  Register(node("n2"));
  EXPECT_EQ(leaving(), 1000);
}

}  // namespace

}  // namespace fairshare
