// Where all work has time limits, the planner's starts against a search of every node at every
// time.
#include "absl/strings/str_cat.h"
#include "config/queue_file.h"
#include "promises/rig.h"
#include "support/matchers.h"
#include "support/seeds.h"

namespace fairshare {
namespace {

using absl::Minutes;

struct Wish {
  int gpus = 0;
  int cpus = 0;
  int members = 1;
  absl::Duration limit;
};

class TwinRun {
 public:
  explicit TwinRun(uint64_t seed)
      : dice_(seed),
        nodes_(dice_.Pick({2, 5, 12, 30, 100})),
        rig_(ParseQueueFile("queues: [{name: rest}, {name: big, weight: 1000}]").value(), Nodes(),
             seed) {}

  Rig& rig() { return rig_; }

  AppId Submit(const Wish& wish, const std::string& queue, const std::string& user, int64_t count) {
    const AppId app =
        rig_.Submit({.settings = {.name = "app", .user = user},
                     .queue = queue,
                     .requests = {{.name = "r",
                                   .number = count,
                                   .resources = {{"gpu", wish.gpus}, {"cpu", wish.cpus}},
                                   .time_limit = wish.limit,
                                   .placement = {.gang = wish.members > 1}}}},
                    wish.limit);
    wishes_[app] = wish;
    return app;
  }

  void Fill() {
    for (int user = 0; user < 4; ++user)
      Submit(
          {dice_.Between(1, 3), dice_.Between(1, 12), 1, Minutes(dice_.Pick({20, 60, 200, 600}))},
          "rest", absl::StrCat("u", user), 1'000'000);
    rig_.RunFor(Minutes(dice_.Between(30, 300)));
  }

  Wish LargeWish() {
    return {dice_.Pick({4, 6, 8}), dice_.Between(1, 32), dice_.Between(1, std::max(1, nodes_ / 4)),
            Minutes(60)};
  }

  std::set<std::string> HeldForOthers(AppId app) const {
    std::set<std::string> nodes;
    for (const auto& [id, hold] : rig_.view().holds.by_id()) {
      for (const Site& site : hold.sites) {
        if (hold.request->app->id() != app) nodes.insert(site.node->facts.spec.name);
      }
    }
    return nodes;
  }

  absl::Time EarliestStart(const Wish& wish, const std::set<std::string>& taken) const {
    std::vector<const Stay*> running;
    std::set<absl::Time> times = {rig_.now()};
    for (const auto& [id, stay] : rig_.stays()) {
      if (stay.end <= rig_.now()) continue;
      running.push_back(&stay);
      times.insert(stay.start + wishes_.at(stay.app).limit);
    }
    for (const absl::Time time : times) {
      std::map<std::string, Wish> used;
      for (const Stay* const stay : running) {
        const Wish& other = wishes_.at(stay->app);
        if (stay->start + other.limit <= time) continue;
        used[stay->node].gpus += other.gpus;
        used[stay->node].cpus += other.cpus;
      }
      int slots = 0;
      for (const NodeSpec& node : Nodes()) {
        if (!taken.contains(node.name))
          slots += std::min((8 - used[node.name].gpus) / wish.gpus,
                            (32 - used[node.name].cpus) / wish.cpus);
      }
      if (slots >= wish.members) return time;
    }
    return absl::InfiniteFuture();
  }

 private:
  std::vector<NodeSpec> Nodes() const {
    std::vector<NodeSpec> nodes(nodes_, {.capacity = {{"gpu", 8}, {"cpu", 32}}});
    for (int i = 0; i < nodes_; ++i) nodes[i].name = absl::StrCat("n", i);
    return nodes;
  }

  Dice dice_;
  int nodes_;
  Rig rig_;
  std::map<AppId, Wish> wishes_;
};

TEST(PlannerTwin, EachHoldIsForTheEarliestStartAndIsKept) {
  int compared = 0;
  int later = 0;
  for (uint64_t seed = 0; seed < Scaled(100); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    TwinRun run(seed);
    Rig& rig = run.rig();
    run.Fill();
    std::map<AppId, absl::Time> promised;
    for (int holder = 0; holder < 3; ++holder) {
      const Wish wish = run.LargeWish();
      const absl::Time if_alone = run.EarliestStart(wish, {});

      const AppId app = run.Submit(wish, "big", absl::StrCat("u", holder), wish.members);
      std::set<std::string> taken = run.HeldForOthers(app);
      rig.RunFor(absl::ZeroDuration());
      taken.merge(run.HeldForOthers(app));
      const absl::Time beside_others = run.EarliestStart(wish, taken);
      const std::vector<Hold*>& holds = rig.view().apps.Find(app)->requests[0]->holds;
      if (holds.empty()) {
        // The planner's work is rationed.
        rig.RunFor(absl::Seconds(30));
        EXPECT_TRUE(!holds.empty() || rig.FirstStartOf(app) <= rig.now() ||
                    beside_others == absl::InfiniteFuture())
            << rig.WhyItWaits(app);
        continue;
      }
      ++compared;
      promised[app] = holds[0]->starts_by();
      EXPECT_GE(promised[app], if_alone);
      // In a larger pool it compares only the likeliest nodes.
      EXPECT_TRUE(promised[app] <= beside_others || rig.view().nodes.by_id().size() > 32);
      later += promised[app] > beside_others ? 1 : 0;
    }
    rig.RunFor(absl::Hours(11));
    for (const auto& [app, time] : promised) EXPECT_LE(rig.FirstStartOf(app), time) << Number(app);
  }
  EXPECT_GT(compared, Scaled(200));
  EXPECT_LE(later, compared / 20);
}

}  // namespace
}  // namespace fairshare
