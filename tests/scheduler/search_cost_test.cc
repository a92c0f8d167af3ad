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
    std::string file = "queues:\n- name: busy\n";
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
    const int64_t before = state().placer.visits();
    Beat(node, {{node.allocations.front()->facts.id}});
    EXPECT_EQ(busy.totals.running(), 2008);
    return state().placer.visits() - before;
  }
};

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
  const int64_t before = state().placer.visits();
  Beat(node, {{node.allocations.back()->facts.id}});
  EXPECT_EQ(QueueAt("busy").totals.running(), 8);
  EXPECT_LE(state().placer.visits() - before, kFewVisits);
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
  EXPECT_THAT(Audit(state()),
              testing::Contains("queue root: usage is cached as {cpu=1} but adds up to {}"));
}

}  // namespace
}  // namespace fairshare
