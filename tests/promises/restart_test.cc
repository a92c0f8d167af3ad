#include "config/queue_file.h"
#include "promises/rig.h"
#include "support/core_test.h"

namespace fairshare {
namespace {

Rig OneNodeRig() {
  return {ParseQueueFile("queues: [{name: a}, {name: b}, {name: c}]").value(),
          {{.name = "n", .capacity = {{"cpu", 4}}}},
          1};
}

RequestSpec LimitedTo(absl::Duration limit, RequestSpec request) {
  request.time_limit = limit;
  return request;
}

TEST(ARestart, KeepsWhatQueuesAndUsersAreOwed) {
  Rig rig = OneNodeRig();
  rig.Submit(AppOf(Cpus(9, 4), "a"), absl::Hours(100));
  rig.RunFor(absl::Seconds(1));
  AppSpec other = AppOf(Cpus(9, 4), "a");
  other.settings.user = "ben";
  rig.Submit(other, absl::Hours(1));
  rig.Submit(AppOf(Cpus(9, 4), "b"), absl::Hours(1));
  rig.RunFor(absl::Hours(10));
  rig.Restart();
  const Lags& lags = rig.view().ledger.lags();
  EXPECT_NEAR(lags.OfQueueAt("root.b")->owed[kCpu] / 3.6e6, 20, 0.5);
  EXPECT_NEAR(lags.Of(*rig.view().tree.Find("a"), "ben")->owed[kCpu] / 3.6e6, 20, 0.5);
}

TEST(ARestart, KeepsWhatBackfilledWorkHasPromised) {
  Rig rig = OneNodeRig();
  rig.Submit(AppOf(LimitedTo(absl::Hours(1), Cpus(1)), "a"), absl::Hours(1));
  rig.RunFor(absl::Seconds(1));
  rig.Submit(AppOf(Cpus(1, 4), "b"), absl::Hours(1));
  rig.RunFor(absl::Seconds(1));
  const AppId brief =
      rig.Submit(AppOf(LimitedTo(absl::Minutes(10), Cpus(1)), "c"), absl::Minutes(10));
  rig.Restart();
  EXPECT_TRUE(
      Fails(rig.core().Update({.app = brief, .requests = {LimitedTo(absl::Hours(2), Cpus(1))}}),
            "must end within"));
}

TEST(ARestart, KeepsWhenEachRequestWasMade) {
  Rig rig = OneNodeRig();
  const AppId app = rig.Submit(AppOf(Cpus(9, 4), "a"), absl::Hours(100));
  rig.RunFor(absl::Hours(3));
  RequestSpec later = Cpus(1);
  later.name = "later";
  ASSERT_TRUE(IsOk(rig.core().Update({.app = app, .requests = {later}})));
  const absl::Time asked = rig.now();
  rig.RunFor(absl::Hours(1));
  rig.Restart();
  EXPECT_EQ(rig.view().apps.Find(app)->requests[1]->waiting_since, asked);
}

}  // namespace
}  // namespace fairshare
