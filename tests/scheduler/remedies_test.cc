// What `explain` says to do must work.
#include <random>

#include "absl/strings/match.h"
#include "base/ranges.h"
#include "scheduler/inspect/explain.h"
#include "support/core_test.h"

namespace fairshare {

namespace {

class Remedies : public CoreTest {
 protected:
  // A cluster of a few nodes, some drained, lost or busy, and one more app that may wait on it.
  const App& Arrange(uint64_t seed) {
    std::mt19937 random(seed);
    const auto below = [&](int most) { return static_cast<int>(random() % most); };
    Start(absl::StrCat(
        "{preemption: {share_after: 10s, grace: 0s}, queues: [{name: a}, {name: b, preemptible: ",
        below(4) == 0 ? "false" : "true", "}]}"));
    specs_.clear();
    for (int node = 0, nodes = 1 + below(4); node < nodes; ++node)
      specs_.push_back(AddNode(absl::StrCat("n", node), 2 << below(3)).facts.spec);
    if (const int busy = below(12); busy > 0) Submit(AppOf(Cpus(busy, 1 + below(2)), "b"));
    for (const NodeSpec& node : specs_) {
      const int fate = below(5);
      if (fate == 0) core().Drain(node.name, {}).value();
      if (fate == 1) core().Unregister(node.name).IgnoreError();
    }
    RequestSpec request = Cpus(1 + below(2), 1 << below(4));
    request.placement.gang = request.number > 1;
    return Submit(AppOf(request, "a"));
  }

  void ActOn(const std::string& remedy) {
    for (const NodeSpec& node : specs_) {
      const size_t revival = remedy.find("bring back");
      if (absl::StrContains(remedy.substr(0, revival), node.name))
        core().Undrain(node.name).value();
      if (revival == std::string::npos) continue;
      if (std::ranges::count(ExpandNames(remedy.substr(remedy.rfind(' ') + 1)).value(), node.name) >
          0)
        Register({.node = node});
    }
  }

  std::vector<NodeSpec> specs_;
};

TEST_F(Remedies, StartTheAppAndMayPreemptIsSaidOnlyIfItThenDoes) {
  int absences = 0;
  int preemptions = 0;
  for (uint64_t seed = 1; seed <= 1500; ++seed) {
    SCOPED_TRACE(seed);
    const App& app = Arrange(seed);
    if (app.facts.started) continue;
    const std::vector<WaitReason> reasons = Explain(view(), *app.requests[0]);
    if (reasons.front().cause == WaitCause::kNodeAway) {
      ++absences;
      // Others may be using the room, which is no part of this remedy.
      if (app.id() != AppId{1}) core().Cancel(AppId{1}).value();
      ActOn(reasons.front().remedy);
      Step();
      ASSERT_TRUE(app.facts.started) << reasons.front().remedy;
    } else if (std::ranges::any_of(reasons, [](const WaitReason& reason) {
                 return absl::StrContains(reason.text, "may preempt");
               })) {
      ++preemptions;
      for (int second = 0; second < 20; ++second) Wait(absl::Seconds(1));
      ASSERT_TRUE(app.facts.started);
    } else if (reasons.front().cause == WaitCause::kTooLarge) {
      for (const NodeSpec& node : specs_) {
        core().Undrain(node.name).value();
        if (view().nodes.Find(node.name)->facts.lost) Register({.node = node});
      }
      Wait(absl::Minutes(1));
      ASSERT_FALSE(app.facts.started);
    }
  }
  EXPECT_GT(absences, 100);
  EXPECT_GT(preemptions, 20);
}

}  // namespace

}  // namespace fairshare
