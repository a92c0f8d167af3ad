// The five promises of docs/fairness.md, on random labs, with restarts.
#include "absl/strings/str_cat.h"
#include "promises/judge.h"
#include "promises/rig.h"
#include "support/matchers.h"
#include "support/seeds.h"

namespace fairshare {
namespace {

using absl::Hours;

class LabRun {
 public:
  LabRun(uint64_t seed, bool preempts)
      : dice_(seed),
        lab_(RandomLab(dice_, preempts)),
        rig_(lab_.QueueFile(), lab_.Nodes(), seed),
        held_(lab_.parties.size()) {
    for (const NodeSpec& node : lab_.Nodes()) nodes_[node.name];
    rig_.on_change = [this](const Stay& stay, bool starts) { Book(stay, starts); };
    rig_.on_rest = [this] {
      WatchIdleRoom();
      for (const int user : std::exchange(ended_gangs_, {})) Submit(user, lab_.parties[user].job);
    };
  }

  const Lab& lab() const { return lab_; }
  Rig& rig() { return rig_; }
  Dice& dice() { return dice_; }
  absl::Duration longest_idle() const { return longest_idle_; }

  AppId Submit(int user, const Job& job, bool is_once = false) {
    const int64_t count = job.members > 1 || is_once ? job.members : 1'000'000;
    const AppId app = rig_.Submit(lab_.AppOf(lab_.parties[user], job, count, dice_), job.longest);
    apps_[app] = {user, job, is_once ? -1 : job.members};
    return app;
  }

  // Some users submit many apps, which must win them nothing.
  void SubmitBacklogs() {
    for (int user = 0; user < std::ssize(lab_.parties); ++user) {
      const Job& job = lab_.parties[user].job;
      if (job.pools == 0) continue;
      const int gangs = job.members > 1 ? lab_.NodesIn(job.pools) / job.members : 0;
      for (int apps = gangs + dice_.Pick({1, 1, 20}); apps > 0; --apps) Submit(user, job);
    }
  }

  void RunWithRestarts(absl::Duration duration) {
    for (int third = 0; third < 3; ++third) {
      if (dice_.OneIn(2)) rig_.Restart();
      rig_.RunFor(duration / 3);
    }
  }

  // In units, by party, as a mean since the start.
  std::vector<double> Delivered(bool only_preempted = false) const {
    std::vector<double> delivered(lab_.parties.size());
    for (const auto& [id, stay] : rig_.stays()) {
      if (only_preempted && !stay.preempted) continue;
      const AppBook& app = apps_.at(stay.app);
      const double part = absl::FDivDuration(std::min(stay.end, rig_.now()) - stay.start,
                                             rig_.now() - absl::UnixEpoch());
      for (int at = app.user; at >= 0; at = lab_.parties[at].parent)
        delivered[at] += app.job.units_each * part;
    }
    return delivered;
  }

 private:
  struct AppBook {
    int user = 0;
    Job job;
    int members_to_end = 0;
  };
  struct NodeBook {
    int free = kUnitsOfANode;
    absl::Time idle_since;
  };

  void Book(const Stay& stay, bool starts) {
    AppBook& app = apps_.at(stay.app);
    const int units = starts ? app.job.units_each : -app.job.units_each;
    NodeBook& node = nodes_.at(stay.node);
    node.free -= units;
    if (starts) node.idle_since = rig_.now();
    EXPECT_GE(node.free, 0);
    EXPECT_NE(PoolOf(stay.node) & app.job.pools, 0);
    for (int at = app.user; at >= 0; at = lab_.parties[at].parent)
      EXPECT_LE(held_[at] += units, lab_.parties[at].max);
    if (!starts && !stay.preempted && app.job.members > 1 && --app.members_to_end == 0)
      ended_gangs_.push_back(app.user);
  }

  bool CouldStartOn(const std::string& name, const NodeBook& node, int user) const {
    const Job& job = lab_.parties[user].job;
    if (job.members > 1 || job.units_each > node.free || (job.pools & PoolOf(name)) == 0)
      return false;
    for (int at = user; at >= 0; at = lab_.parties[at].parent) {
      if (held_[at] + job.units_each > lab_.parties[at].max) return false;
    }
    return true;
  }

  void WatchIdleRoom() {
    for (auto& [name, node] : nodes_) {
      bool is_wanted = false;
      for (int user = 0; node.free > 0 && user < std::ssize(lab_.parties); ++user)
        is_wanted = is_wanted || CouldStartOn(name, node, user);
      node.idle_since = is_wanted ? std::min(node.idle_since, rig_.now()) : absl::InfiniteFuture();
      longest_idle_ = std::max(longest_idle_, rig_.now() - node.idle_since);
    }
  }

  Dice dice_;
  Lab lab_;
  Rig rig_;
  std::map<AppId, AppBook> apps_;
  std::map<std::string, NodeBook> nodes_;
  std::vector<int> held_;
  std::vector<int> ended_gangs_;
  absl::Duration longest_idle_;
};

class Promises : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(Preemption, Promises, testing::Bool());

TEST_P(Promises, EveryQueueAndUserGetsItsDueOfTheNodesThatItCanUse) {
  const uint64_t seeds = Scaled(40);
  double used = 0;
  double wasted = 0;
  std::vector<double> parts_of_due;
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    LabRun run(seed, GetParam());
    run.SubmitBacklogs();
    run.RunWithRestarts(Hours(run.lab().NodesIn(~0U) > 32 ? 240 : 720));
    const std::vector<double> due = DueOf(run.lab());
    const std::vector<double> delivered = run.Delivered();
    const std::vector<double> lost = run.Delivered(/*only_preempted=*/true);
    for (size_t party = 1; party < due.size(); ++party) {
      parts_of_due.push_back((delivered[party] / delivered[0]) / (due[party] / due[0]));
      EXPECT_GT(parts_of_due.back(), 0.6) << run.lab().parties[party].name;
      EXPECT_LT(lost[party], delivered[party] / 2) << run.lab().parties[party].name;
    }
    used += delivered[0] / due[0];
    wasted += lost[0] / delivered[0];
  }
  std::ranges::sort(parts_of_due);
  EXPECT_GT(parts_of_due[parts_of_due.size() / 20], 0.9);
  RecordProperty("least", absl::StrCat(parts_of_due[0]));
  RecordProperty("fifth_percentile", absl::StrCat(parts_of_due[parts_of_due.size() / 20]));
  RecordProperty("used", absl::StrCat(used / seeds));
  RecordProperty("wasted", absl::StrCat(wasted / seeds));
  EXPECT_GT(used / seeds, 0.92);
  EXPECT_LT(wasted / seeds, 0.05);
}

// The largest gang that its pools and its limits allow.
Job LargestJobFor(const Lab& lab, int user, Dice& dice) {
  Job job{.pools = static_cast<unsigned>(dice.Between(1, (1 << lab.pool_sizes.size()) - 1)),
          .longest = Hours(1),
          .has_time_limit = dice.OneIn(2)};
  int units = lab.NodesIn(job.pools) * kUnitsOfANode;
  for (int at = user; at >= 0; at = lab.parties[at].parent)
    units = std::min(units, lab.parties[at].max);
  job.units_each = std::min(units, kUnitsOfANode);
  job.members = units / job.units_each;
  return job;
}

TEST_P(Promises, TheLargestJobOfAnyUserRunsToItsEnd) {
  for (uint64_t seed = 100; seed < 100 + Scaled(40); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    LabRun run(seed, GetParam());
    // A user's own higher priorities may rightly keep it waiting.
    std::vector<std::pair<int, AppId>> probes;
    run.SubmitBacklogs();
    for (int user = 0; user < std::ssize(run.lab().parties); ++user) {
      if (!run.lab().parties[user].is_user() || !run.dice().OneIn(2)) continue;
      run.rig().RunFor(Hours(run.dice().Between(0, 5)));
      const AppId probe =
          run.Submit(user, LargestJobFor(run.lab(), user, run.dice()), /*is_once=*/true);
      ASSERT_TRUE(IsOk(run.rig().core().Update({.app = probe, .priority = 1000})));
      probes.emplace_back(user, probe);
    }
    for (int days = 0; days < 14 && !probes.empty(); ++days) {
      run.RunWithRestarts(Hours(24));
      std::erase_if(probes, [&](const auto& probe) {
        return !run.rig().view().apps.Find(probe.second)->live();
      });
    }

    for (const auto& [user, probe] : probes)
      ADD_FAILURE() << run.lab().parties[user].name << ": " << run.rig().WhyItWaits(probe);
  }
}

TEST_P(Promises, RoomIsKeptEmptyOnlyShortlyBeforeItsUse) {
  for (uint64_t seed = 200; seed < 200 + Scaled(40); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    LabRun run(seed, GetParam());
    // Days of work on one node, which no gang that needs that node can hurry.
    const int user = static_cast<int>(run.lab().parties.size()) - 1;
    run.Submit(user, {.pools = 1, .longest = Hours(200), .has_time_limit = seed % 2 == 0},
               /*is_once=*/true);
    run.rig().RunFor(absl::Seconds(1));
    run.SubmitBacklogs();
    run.RunWithRestarts(Hours(120));
    // The hold limit, thrice over if only a deep debtor could use the room.
    EXPECT_LT(run.longest_idle(), Hours(6));
  }
}

TEST(Promise, SteadyDemandEndsAllPreemption) {
  for (uint64_t seed = 300; seed < 300 + Scaled(100); ++seed) {
    LabRun run(seed, /*preempts=*/true);
    for (int user = 0; user < std::ssize(run.lab().parties); ++user) {
      Job job = run.lab().parties[user].job;
      if (job.pools == 0) continue;
      job.longest = Hours(10'000);
      job.has_time_limit = false;
      run.Submit(user, job, /*is_once=*/job.members > 1);
      run.rig().RunFor(absl::Minutes(1));
    }
    run.RunWithRestarts(Hours(1));
    run.rig().RunFor(Hours(30 * 24));
    // At first turns run out, and those that have become well owed act.
    const absl::Time settled = absl::UnixEpoch() + Hours(10 * 24);
    for (const auto& [id, stay] : run.rig().stays())
      ASSERT_FALSE(stay.preempted && stay.end > settled) << "seed " << seed;
  }
}

}  // namespace
}  // namespace fairshare
