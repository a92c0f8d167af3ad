// The search's work is counted, not timed.
#include "absl/strings/str_cat.h"
#include "support/core_test.h"

namespace fairshare {
namespace {

constexpr int kCrowd = 1500;
constexpr int64_t kFewVisits = 12;

class SearchCost : public CoreTest {
 protected:
  void StartFlat(const std::string& settings) {
    std::string file = "hold_after: off\nqueues:\n- name: busy\n";
    for (int leaf = 0; leaf < kCrowd; ++leaf)
      absl::StrAppend(&file, "- {name: q", leaf, settings, "}\n");
    Start(file);
  }

  // Two nodes are kept full of small allocations, so that the crowd can only wait.
  template <typename MakeApp>
  int64_t VisitsForOneGrantBehind(const MakeApp& crowd_member) {
    AddNode("a", 2000, {{"rack", "a"}});
    Node& node = AddNode("b", 8, {{"rack", "b"}});
    const App& busy = Submit(AppOf(Cpus(100'000), "busy"));
    for (int i = 0; i < kCrowd; ++i) EXPECT_TRUE(IsOk(core().Submit(crowd_member(i))));
    Step();
    const int64_t before = view().placer.visits();
    Beat(node, {{node.allocations.front()->facts.id}});
    EXPECT_EQ(busy.totals.running(), 2008);
    return view().placer.visits() - before;
  }
};

TEST_F(SearchCost, TheIndexOfNodesNeverFallsFarBehind) {
  Start("hold_after: off\nqueues: [{name: busy}]");
  std::vector<Registration> nodes;
  for (int i = 0; i < 4200; ++i) {
    nodes.push_back({.node = {.name = absl::StrCat("n", i), .capacity = {{"cpu", 1}}}});
    if (nodes.size() < 100) continue;
    ASSERT_TRUE(IsOk(core().Register(std::exchange(nodes, {}))));
  }
  Submit(AppOf(Cpus(100'000), "busy"));
  size_t most_behind = 0;
  for (const auto& [id, node] : view().nodes.by_id()) {
    const Exit exit{node->allocations.front()->facts.id};
    ASSERT_TRUE(IsOk(core().Beat(*node, {.exits = {&exit, 1}})));
    core().Schedule();
    core().ClearChanges();
    most_behind = std::max<size_t>(
        most_behind, std::ranges::count_if(view().nodes.by_id(), [](const auto& entry) {
          return entry.second->unindexed;
        }));
  }
  EXPECT_EQ(most_behind, NodeIndex::kMostBehind);
}

TEST_F(SearchCost, AppsThatAreTooLargeAreNotVisited) {
  StartFlat("");
  EXPECT_LE(VisitsForOneGrantBehind([](int i) { return AppOf(Cpus(1, 2 + i), "busy"); }),
            kFewVisits);
}

TEST_F(SearchCost, QueuesWhoseWorkIsTooLargeAreNotVisited) {
  StartFlat("");
  EXPECT_LE(VisitsForOneGrantBehind([](int i) { return AppOf(Cpus(1, 2), absl::StrCat("q", i)); }),
            kFewVisits);
}

TEST_F(SearchCost, QueuesThatWantOtherNodesAreNotVisited) {
  StartFlat("");
  EXPECT_LE(VisitsForOneGrantBehind([](int i) {
              AppSpec app = AppOf(Cpus(1), absl::StrCat("q", i));
              app.requests[0].selector["rack"] = {"a"};
              return app;
            }),
            kFewVisits);
}

TEST_F(SearchCost, QueuesAtTheirMaxAreNotVisited) {
  StartFlat(", max: {cpu: 1}");
  Node& node = AddNode("n", kCrowd + 8);
  for (int i = 0; i < kCrowd; ++i)
    ASSERT_TRUE(IsOk(core().Submit(AppOf(Cpus(5), absl::StrCat("q", i)))));
  Step();
  Submit(AppOf(Cpus(1000), "busy"));
  const int64_t before = view().placer.visits();
  Beat(node, {{node.allocations.back()->facts.id}});
  EXPECT_EQ(QueueAt("busy").totals.running(), 8);
  EXPECT_LE(view().placer.visits() - before, kFewVisits);
}

TEST_F(SearchCost, AMixOfCpuHeavyAndMemoryHeavyShapesIsNotVisited) {
  const auto needing = [](double cpus, double gigabytes, int64_t count) {
    return AppOf(
        {.name = "r", .number = count, .resources = {{"cpu", cpus}, {"memory", gigabytes * 1e9}}});
  };
  Start("{hold_after: off, queues: [{name: default}]}");
  Node& node = Register({.node = {.name = "n", .capacity = {{"cpu", 64}, {"memory", 64e9}}}});
  const App& busy = Submit(needing(2, 2, 1000));
  for (int i = 0; i < kCrowd; ++i) {
    const double large = (8000 + i) / 1000.0;
    ASSERT_TRUE(IsOk(core().Submit(i % 2 == 0 ? needing(large, 1, 1) : needing(1, large, 1))));
  }
  Step();
  const int64_t before = view().placer.visits();
  Beat(node, {Done(1)});
  EXPECT_EQ(busy.totals.running(), 32);
  EXPECT_LE(view().placer.visits() - before, kFewVisits);
}

TEST_F(SearchCost, AnAppWithThousandsOfShapesDoesNotMoveThemAllForEachGrant) {
  constexpr int kShapes = 4000;
  AddNode("n", 1e6);
  AppSpec app = AppOf(Cpus(1));
  for (int i = 1; i < kShapes; ++i)
    app.requests.push_back(
        {.name = absl::StrCat("r", i), .resources = {{"cpu", (1000 + i) / 1000.0}}});
  EXPECT_EQ(Submit(app).totals.running(), kShapes);
  EXPECT_LT(view().ledger.moved_asks(), kShapes * kShapes / 8);
}

TEST_F(SearchCost, AHugeRequestIsGrantedInBoundedSteps) {
  AddNode("n", 100'000);
  const App& app = *core().Submit(AppOf(Cpus(100'000))).value();
  EXPECT_FALSE(core().Schedule());
  EXPECT_LT(app.totals.running(), 10'000);
  Step();
  EXPECT_EQ(app.totals.running(), 100'000);
}

TEST_F(SearchCost, TheAuditNoticesAWrongTotal) {
  Node& node = AddNode("n", 4);
  Submit(AppOf(Cpus(1)));
  node.allocations.clear();
  EXPECT_THAT(Audit(view()),
              testing::Contains("queue root: usage is cached as {cpu=1} but adds up to {}"));
}

}  // namespace
}  // namespace fairshare
