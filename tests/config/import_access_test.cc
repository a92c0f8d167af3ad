// On random files, the real core must put an app where the peer would, or else refuse it.
#include "config/import_test.h"
#include "config/peer_model.h"
#include "support/core_test.h"
#include "support/seeds.h"

namespace fairshare {
namespace {

AppSpec AnyApplicant(Dice& dice) {
  AppSpec app = AppOf(Cpus(1));
  app.settings.user = dice.OneIn(8) ? "d.e" : AnyModelName(dice);
  std::vector<std::string>& groups = app.settings.groups;
  for (int count = dice.Between(1, 3); count > 0; --count) {
    const std::string group = AnyModelName(dice);
    if (std::ranges::count(groups, group) == 0) groups.push_back(group);
  }
  for (int count = 3; count > 0; --count) {
    const std::string key = AnyModelName(dice);
    app.settings.labels[key] = AnyModelName(dice);
  }
  const int levels = dice.Between(0, 3);
  if (levels == 1 && dice.OneIn(2)) {
    app.queue = AnyModelName(dice);
  } else if (levels == 1 && dice.OneIn(3)) {
    app.queue = "root.default";
  } else if (levels > 0) {
    app.queue = "root";
    for (int level = 0; level < levels; ++level) app.queue += "." + AnyModelName(dice);
  }
  return app;
}

struct Verdicts {
  int placed = 0;
  int refused = 0;
  int refused_only_here = 0;
};

void CompareWithPeer(PeerModel (*make)(Dice&), uint64_t seed, Verdicts& verdicts) {
  Dice dice(seed);
  PeerModel peer = make(dice);
  const auto imported = ImportText(peer.file());
  if (!imported.ok()) {
    // YuniKorn checks the fixed part of a rule's path as it loads.
    ASSERT_THAT(std::string(imported.status().message()), testing::HasSubstr("placementrules: "))
        << peer.file();
    return;
  }
  Scheduler core(ParseQueueFile(imported->queue_file).value(), {});
  for (int i = 0; i < 40; ++i) {
    const AppSpec app = AnyApplicant(dice);
    const auto submitted = core.Submit(app);
    core.ScheduleFully();
    core.ClearChanges();
    const std::string theirs = peer.Submit(app);
    if (!submitted.ok() && !theirs.empty()) {
      ++verdicts.refused_only_here;
      return;  // The trees now differ.
    }
    ASSERT_EQ(submitted.ok() ? (*submitted)->facts.queue : "", theirs)
        << "seed " << seed << ": " << app.settings.user << " in "
        << absl::StrJoin(app.settings.groups, ",") << " asks for " << app.queue << "\n"
        << peer.file() << "\n"
        << imported->queue_file;
    ++(submitted.ok() ? verdicts.placed : verdicts.refused);
  }
}

Verdicts CompareOnManySeeds(PeerModel (*make)(Dice&)) {
  Verdicts verdicts;
  for (int64_t seed = 0; seed < Scaled(1000) && !testing::Test::HasFailure(); ++seed)
    CompareWithPeer(make, seed, verdicts);
  EXPECT_GT(verdicts.placed, Scaled(5000));
  EXPECT_GT(verdicts.refused, Scaled(5000));
  return verdicts;
}

TEST(ImportAccess, IsExactlyYarns) {
  EXPECT_EQ(CompareOnManySeeds(PeerModel::Yarn).refused_only_here, 0);
}

TEST(ImportAccess, IsNeverWiderThanYunikorns) {
  const Verdicts verdicts = CompareOnManySeeds(PeerModel::Yunikorn);
  // A rule that would make a queue under a leaf always refuses here, and there only sometimes.
  EXPECT_LT(verdicts.refused_only_here, verdicts.placed / 20);
}

}  // namespace
}  // namespace fairshare
