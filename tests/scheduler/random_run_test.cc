// Random commands against the core. Every grant is compared with the naive search, and every step
// is audited.
#include "absl/strings/str_cat.h"
#include "scheduler/inspect/audit.h"
#include "scheduler/inspect/wait_reason.h"
#include "scheduler/naive_search.h"
#include "support/matchers.h"
#include "support/random_cluster.h"
#include "support/scheduler_peer.h"
#include "support/seeds.h"

namespace fairshare {
namespace {

class RandomRun {
 public:
  explicit RandomRun(uint64_t seed)
      : dice_(seed),
        limited_(seed % 3 != 0),
        config_(NewConfig()),
        core_(config_, {.retention = {.apps = 3, .allocations = 10, .nodes = 1}}) {}

  int compared() const { return compared_; }

  void Step() {
    core_.AdvanceTo(core_.view().now + absl::Seconds(dice_.Pick({1, 1, 1, 3000})));
    for (int commands = dice_.Pick({1, 1, 1, 3}); commands > 0; --commands) Command();
    core_.RenewShares();
    ASSERT_TRUE(SchedulerPeer(core_).placer.Place(
        1'000'000,
        [&](Request& request, absl::Span<const Site> sites) {
          EXPECT_TRUE(MayGrant(view_, request, *sites.front().node));
          EXPECT_EQ(&request, NaiveNextGrant(view_));
          ++compared_;
          SchedulerPeer(core_).executor.Grant(request, sites);
        },
        [](const Pick& /*pick*/) { return false; }));
    ASSERT_EQ(NaiveNextGrant(view_), nullptr) << "something that fits was left waiting";
    core_.ClearChanges();
    ASSERT_THAT(Audit(view_), testing::IsEmpty());
    for (const auto& [id, app] : view_.apps.by_id()) {
      if (app->backing_off > 0) continue;
      ASSERT_EQ(WhyWaiting(view_, *app).text.empty(), app->totals.pending() == 0);
    }
  }

 private:
  void Command() {
    const int roll = dice_.Between(1, 100);
    const std::string name = absl::StrCat("n", dice_.Between(0, 5));
    Node* const node = view_.nodes.Find(name);
    const App* const app = SomeApp();
    if (roll <= 10 || node == nullptr) {
      Join(name, node);
    } else if (roll <= 12) {
      ASSERT_TRUE(IsOk(core_.Unregister(name)));
    } else if (app == nullptr || (roll <= 30 && view_.apps.live() < 15)) {
      AppSpec spec = RandomApp(dice_, leaves_);
      if (dice_.OneIn(2)) spec.settings.groups = {"ml", dice_.Pick({"ml", "sre"})};
      spec.requests[0].driver = dice_.OneIn(3);
      ASSERT_TRUE(IsOk(core_.Submit(spec)));
    } else if (roll <= 34) {
      ASSERT_TRUE(IsOk(core_.Cancel(app->id())));
    } else if (roll <= 44) {
      Restate(*app);
    } else if (roll <= 46) {
      Reload();
    } else if (roll <= 49) {
      core_.Move(app->id(), dice_.From(leaves_), false).IgnoreError();
    } else if (roll <= 52) {
      LiftLimitOn(*app);
    } else if (!node->allocations.empty()) {
      const Exit exit{dice_.From(node->allocations)->facts.id, dice_.OneIn(5) ? 1 : 0};
      ASSERT_TRUE(IsOk(core_.Beat(*node, {.exits = {&exit, 1}})));
    }
  }

  Config NewConfig() {
    leaves_.clear();
    Config config = RandomConfig(dice_, leaves_);
    if (limited_) AddRandomLimits(dice_, config.root);
    return config;
  }

  // Either nothing changes, or the queues of the file are as a fresh start would have them.
  void Reload() {
    const std::vector<std::string> old_leaves = leaves_;
    const Config next = NewConfig();
    const int64_t running = view_.tree.root().totals.running();
    if (core_.Reload(next).ok()) {
      config_ = next;
    } else {
      leaves_ = old_leaves;
    }
    EXPECT_EQ(view_.tree.root().totals.running(), running);
    QueueTree fresh(config_, view_.kinds);
    fresh.SetCapacity(view_.tree.capacity());
    for (size_t i = 0; i < view_.tree.queues().size(); ++i) {
      const Queue& queue = *view_.tree.queues()[i];
      ASSERT_EQ(queue.origin == QueueOrigin::kFile, i < fresh.queues().size());
      if (i >= fresh.queues().size()) continue;
      const Queue& twin = *fresh.queues()[i];
      EXPECT_TRUE(
          std::tie(queue.path, queue.leaf, queue.settings, queue.min, queue.max, queue.max_kinds) ==
          std::tie(twin.path, twin.leaf, twin.settings, twin.min, twin.max, twin.max_kinds));
      EXPECT_EQ(queue.quotas.size(), twin.quotas.size());
    }
  }

  static void Lift(QueueSpec& spec, const std::string& path, const std::string& target) {
    if (path == target) {
      spec.settings.limits.clear();
      spec.settings.max = {};
    }
    for (QueueSpec& child : spec.children)
      Lift(child, absl::StrCat(path, ".", child.settings.name), target);
  }

  // The queue that a reason names is the one in the way. Step checks that what then fits starts.
  void LiftLimitOn(const App& app) {
    core_.WorkOnShares();
    const Queue* const blamed = WhyWaiting(view_, app).queue;
    if (blamed == nullptr || blamed->origin != QueueOrigin::kFile) return;
    const std::string path = blamed->path;
    Config lifted = config_;
    Lift(lifted.root, "root", path);
    ASSERT_TRUE(IsOk(core_.Reload(config_ = lifted)));
    const Queue* const still = WhyWaiting(view_, app).queue;
    EXPECT_TRUE(still == nullptr || still->path != path);
  }

  const App* SomeApp() {
    std::vector<const App*> live;
    for (const auto& [id, app] : view_.apps.by_id()) {
      if (app->live()) live.push_back(app.get());
    }
    return live.empty() ? nullptr : dice_.From(live);
  }

  // A known node comes back with the same kinds, so that no work is left on a kind that is gone.
  void Join(const std::string& name, const Node* known) {
    Registration registration{.node = RandomNode(dice_, name)};
    if (known != nullptr && known->kinds.Has(kGpu))
      registration.node.capacity["gpu"] = dice_.Between(1, 4);
    if (dice_.OneIn(4)) registration.node.boot_id = "rebooted";
    ASSERT_TRUE(IsOk(core_.Register({registration})));
  }

  void Restate(const App& app) {
    AppUpdate update{.app = app.id(), .requests = {dice_.From(app.requests)->spec}};
    update.requests[0].number = dice_.Between(0, 8);
    if (dice_.OneIn(3))
      update.requests.push_back(RandomRequest(dice_, absl::StrCat("more", app.requests.size())));
    if (app.newest != nullptr) update.releases.push_back(app.newest->facts.id);
    const bool drains = app.queue->origin == QueueOrigin::kDraining;
    const absl::Status status = core_.Update(update).status();
    ASSERT_TRUE(status.ok() || (drains && Fails(status, "takes no new"))) << status;
  }

  Dice dice_;
  std::vector<std::string> leaves_;
  bool limited_;
  Config config_;
  Scheduler core_;
  const CoreView& view_ = core_.view();
  int compared_ = 0;
};

TEST(RandomRuns, GrantWhatANaiveSearchWouldAndPassTheAudit) {
  int compared = 0;
  for (uint64_t seed = 0; seed < Scaled(150); ++seed) {
    RandomRun run(seed);
    for (int step = 0; step < 200; ++step) {
      run.Step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    compared += run.compared();
  }
  EXPECT_GT(compared, Scaled(10'000));
}

}  // namespace
}  // namespace fairshare
