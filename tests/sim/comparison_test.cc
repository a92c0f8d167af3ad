#include "sim/comparison.h"

#include "sim/observer.h"
#include "sim/playback.h"
#include "sim/scenario_file.h"
#include "sim/virtual_stage.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

ObservedRun Played(const std::string& text) {
  const Scenario scenario = ParseScenario(text).value();
  VirtualStage stage(scenario.config);
  ObservedRun run{.kinds = scenario.kinds};
  run.report = Play(scenario, stage, [&](const Progress& progress) {
                 run.observer->Observe(stage.view(), progress.now);
               }).value();
  return run;
}

v1::Report Observed(const std::string& text) { return Played(text).Finish(); }

std::map<std::string, std::string> Verdicts(const std::string& workload, const std::string& base,
                                            const std::string& other) {
  v1::Comparison comparison;
  Compare(KindTable(), Played(workload + "config: " + base), Played(workload + "config: " + other),
          comparison);
  std::map<std::string, std::string> verdicts;
  for (const auto* const list : {&comparison.queues(), &comparison.users()}) {
    for (const v1::Contrast& one : *list)
      verdicts[one.name()] = v1::Verdict_Name(one.verdict()).substr(8) + " " + one.because();
  }
  return verdicts;
}

TEST(Observing, IntegratesUsageAndShareOverTime) {
  const v1::Report report = Observed(R"(
config: {queues: [{name: a}, {name: b}]}
nodes: [{name: n, resources: {cpu: 4}}]
apps:
  - {name: first, user: ana, queue: a, requests: [{count: 4, duration: 64s}]}
  - {name: late, user: ben, queue: b, submit: 32s, requests: [{count: 2, duration: 64s}]}
)");
  ASSERT_EQ(report.by_queue_size(), 3);
  const v1::Experience& late = report.by_queue(2);
  EXPECT_EQ(late.name(), "root.b");
  EXPECT_EQ(late.mean_wait(), 32);
  EXPECT_EQ(late.mean_turnaround(), 96);
  EXPECT_EQ(late.usage().at("cpu"), 2 * 64 / 128.0);
  EXPECT_EQ(late.fair_share().at("cpu"), 2 * 96 / 128.0);
  EXPECT_EQ(report.by_queue(0).mean_wait(), 16);
  EXPECT_EQ(report.by_user(0).usage().at("cpu"), 2);

  const v1::Timeline& timeline = report.timeline();
  EXPECT_EQ(timeline.step(), 0.5);
  const auto& usage = timeline.queues(1).usage().at("cpu").values();
  const auto& share = timeline.queues(1).fair_share().at("cpu").values();
  ASSERT_EQ(usage.size(), 256);
  EXPECT_EQ(std::tuple(usage[127], usage[128], share[63], share[64]), std::tuple(4, 0, 4, 2));
  EXPECT_EQ(report.waits(0).apps(), 1);
  EXPECT_EQ(report.waits().rbegin()->up_to(), 32);
}

TEST(Observing, ShowsARunOfNoLengthAsItsFinalState) {
  const v1::Report report =
      Observed("nodes: [{name: n, resources: {cpu: 4}}]\napps: [{name: a, requests: [{keep: 3}]}]");
  EXPECT_EQ(report.by_queue(0).usage().at("cpu"), 3);
  EXPECT_THAT(report.timeline().capacity().at("cpu").values(), testing::ElementsAre(4));
}

TEST(Observing, EndsWithTheSummaryThoughTheSchedulerWakesLater) {
  const v1::Report report = Observed(R"(
config: {queues: [{name: a}, {name: b}]}
nodes: [{name: n, resources: {cpu: 4}}]
apps:
  - {name: short, queue: a, requests: [{count: 2, duration: 10s}]}
  - {name: endless, queue: b, requests: [{keep: 2}]}
  - {name: large, queue: b, submit: 1s, requests: [{count: 1, resources: {cpu: 4}}]}
)");
  EXPECT_EQ(report.summary().duration(), 10);
  EXPECT_EQ(report.by_queue(1).usage().at("cpu"), 2);
}

constexpr const char* kEven = "{queues: [{name: a}, {name: b}]}";

std::string TwoTeams(const std::string& request) {
  return absl::StrCat("nodes: [{name: n, resources: {cpu: 8}}]\napps:\n",
                      "  - {name: x, user: ana, queue: a, requests: [", request, "]}\n",
                      "  - {name: y, user: ben, queue: b, requests: [", request, "]}\n");
}

TEST(Comparing, JudgesEndlessWorkByWhatItHolds) {
  auto verdicts =
      Verdicts(TwoTeams("{keep: 8}"), kEven, "{queues: [{name: a, weight: 3}, {name: b}]}");
  EXPECT_EQ(verdicts["root.a"], "GAINS mean cpu 4 -> 6");
  EXPECT_EQ(verdicts["ben"], "LOSES mean cpu 4 -> 2");
  EXPECT_EQ(verdicts["root"], "SAME ");
}

TEST(Comparing, JudgesWorkThatEndsByItsTimes) {
  auto verdicts = Verdicts(TwoTeams("{count: 24, duration: 1m}"), kEven,
                           "{queues: [{name: a, weight: 3}, {name: b}]}");
  EXPECT_EQ(verdicts["ana"], "GAINS mean time to finish 6m -> 4m");
  EXPECT_EQ(verdicts["ben"], "SAME ");
  verdicts = Verdicts(TwoTeams("{count: 24, duration: 1m}"), kEven,
                      "{queues: [{name: a}, {name: b, weight: 0}]}");
  EXPECT_EQ(verdicts["root.b"], "LOSES mean wait 0s -> 3m");
}

TEST(Comparing, SeesALongerWaitBehindAnEqualMean) {
  auto verdicts = Verdicts(R"(
nodes: [{name: n, resources: {cpu: 1}}]
apps:
  - {name: first, queue: a, requests: [{count: 1, duration: 10m}]}
  - {name: early, queue: a, submit: 1m, requests: [{count: 1, duration: 1m}]}
  - {name: late, queue: b, submit: 9m, requests: [{count: 1, duration: 1m}]}
)",
                           "{queues: [{name: a}, {name: b, weight: 0}]}",
                           "{queues: [{name: a, weight: 0}, {name: b}]}");
  EXPECT_EQ(verdicts["root"], "LOSES longest wait 9m -> 10m");
}

TEST(Comparing, DoesNotTakeARejectionForAShortWait) {
  auto verdicts = Verdicts(TwoTeams("{count: 24, duration: 1m}"), kEven, "{queues: [{name: a}]}");
  EXPECT_EQ(verdicts["ben"], "LOSES apps not started 0 -> 1");
  EXPECT_EQ(verdicts["root.b"], "ONE_SIDE_ONLY ");
}

TEST(Comparing, DoesNotTakeKilledWorkForAGain) {
  auto verdicts = Verdicts(TwoTeams("{count: 4, duration: 1m}"), kEven,
                           "{queues: [{name: a}, {name: b, default_time_limit: 10s}]}");
  EXPECT_EQ(verdicts["root.b"], "LOSES apps failed 0 -> 1");
  EXPECT_EQ(verdicts["root.a"], "SAME ");
}

TEST(Comparing, DoesNotJudgeAQueueByHowLongAnotherTakes) {
  auto verdicts = Verdicts(R"(
nodes: [{name: n, resources: {cpu: 8}}]
apps:
  - {name: x, queue: a, requests: [{name: short, count: 2, duration: 1m}, {name: endless, keep: 1}]}
  - {name: y, queue: b, requests: [{count: 4, duration: 1m}]}
)",
                           kEven, "{queues: [{name: a}, {name: b, max: {cpu: 1}}]}");
  EXPECT_EQ(verdicts["root.a"], "SAME ");
  EXPECT_EQ(verdicts["root.b"], "LOSES mean time to finish 1m -> 4m");
}

}  // namespace
}  // namespace fairshare
