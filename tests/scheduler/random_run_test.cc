// Random commands against the core. Every grant is compared with the naive search, and every step
// is audited.
#include "absl/strings/str_cat.h"
#include "scheduler/inspect/audit.h"
#include "scheduler/inspect/wait_reason.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/lifecycle/app_commands.h"
#include "scheduler/lifecycle/forgetting.h"
#include "scheduler/lifecycle/membership.h"
#include "scheduler/lifecycle/node_commands.h"
#include "scheduler/naive_search.h"
#include "support/matchers.h"
#include "support/random_cluster.h"

namespace fairshare {
namespace {

class RandomRun {
 public:
  explicit RandomRun(uint64_t seed)
      : dice_(seed),
        state_(RandomConfig(dice_, leaves_),
               {.retention = {.apps = 3, .allocations = 10, .nodes = 1}}) {}

  int compared() const { return compared_; }

  void Step() {
    for (int commands = dice_.Pick({1, 1, 1, 3}); commands > 0; --commands) Command();
    ReviewCluster(state_);
    state_.shares.Work(1'000'000);
    ASSERT_TRUE(state_.placer.Place(1'000'000, [&](Request& request, Node& node) {
      EXPECT_TRUE(MayGrant(state_, request, node));
      EXPECT_EQ(&request, NaiveNextGrant(state_));
      ++compared_;
      Grant(state_, request, node);
    }));
    ASSERT_EQ(NaiveNextGrant(state_), nullptr) << "something that fits was left waiting";
    state_.changes.Clear();
    ForgetOldest(state_);
    ASSERT_THAT(Audit(state_), testing::IsEmpty());
    for (const auto& [id, app] : state_.apps.by_id()) {
      ASSERT_EQ(WhyWaiting(state_, *app).text.empty(), app->totals.pending() == 0);
    }
  }

 private:
  void Command() {
    const int roll = dice_.Between(1, 100);
    const std::string name = absl::StrCat("n", dice_.Between(0, 5));
    Node* const node = state_.nodes.Find(name);
    const App* const app = SomeApp();
    if (roll <= 10 || node == nullptr) {
      Join(name, node);
    } else if (roll <= 12) {
      ASSERT_TRUE(IsOk(UnregisterNode(state_, name)));
    } else if (app == nullptr || (roll <= 30 && state_.apps.live() < 15)) {
      ASSERT_TRUE(IsOk(SubmitApp(state_, RandomApp(dice_, leaves_))));
    } else if (roll <= 34) {
      ASSERT_TRUE(IsOk(CancelApp(state_, app->id())));
    } else if (roll <= 44) {
      Restate(*app);
    } else if (!node->allocations.empty()) {
      const Exit exit{dice_.From(node->allocations)->facts.id, dice_.OneIn(5) ? 1 : 0};
      ASSERT_TRUE(IsOk(ApplyHeartbeat(state_, *node, {.exits = {&exit, 1}})));
    }
  }

  const App* SomeApp() {
    std::vector<const App*> live;
    for (const auto& [id, app] : state_.apps.by_id()) {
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
    ASSERT_TRUE(IsOk(RegisterNodes(state_, {registration})));
  }

  void Restate(const App& app) {
    AppUpdate update{.app = app.id(), .requests = {dice_.From(app.requests)->spec}};
    update.requests[0].number = dice_.Between(0, 8);
    if (dice_.OneIn(3))
      update.requests.push_back(RandomRequest(dice_, absl::StrCat("more", app.requests.size())));
    if (app.newest != nullptr) update.releases.push_back(app.newest->facts.id);
    ASSERT_TRUE(IsOk(UpdateApp(state_, update)));
  }

  Dice dice_;
  std::vector<std::string> leaves_;
  State state_;
  int compared_ = 0;
};

TEST(RandomRuns, GrantWhatANaiveSearchWouldAndPassTheAudit) {
  int compared = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    RandomRun run(seed);
    for (int step = 0; step < 200; ++step) {
      run.Step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    compared += run.compared();
  }
  EXPECT_GT(compared, 10'000);
}

}  // namespace
}  // namespace fairshare
