#include <filesystem>

#include "absl/strings/str_cat.h"
#include "api/documents.h"
#include "sim/playback.h"
#include "sim/scenario_file.h"
#include "sim/virtual_stage.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

v1::Report Simulate(const absl::StatusOr<Scenario>& scenario) {
  VirtualStage stage(scenario.value().config);
  // The audit reads every app.
  const auto is_crowd = [](const ScenarioApps& apps) { return apps.copies.size() > 5000; };
  if (std::ranges::none_of(scenario->apps, is_crowd)) stage.AuditEveryStep();
  return Play(*scenario, stage).value();
}

std::vector<std::string> ScenarioNames() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_DIR "/tests/scenarios"))
    names.push_back(file.path().stem());
  std::ranges::sort(names);
  return names;
}

class ScenarioFile : public testing::TestWithParam<std::string> {};

TEST_P(ScenarioFile, MeetsItsExpectations) {
  const v1::Report report =
      Simulate(ReadScenarioFile(SOURCE_DIR "/tests/scenarios/" + GetParam() + ".yaml"));
  ASSERT_FALSE(report.expectations().empty());
  for (const v1::ExpectationResult& result : report.expectations())
    EXPECT_TRUE(result.met()) << result.DebugString();
}

INSTANTIATE_TEST_SUITE_P(All, ScenarioFile, testing::ValuesIn(ScenarioNames()),
                         [](const auto& named) {
                           std::string name = named.param;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

constexpr const char* kTwoInTurn = R"(
nodes: [{name: n, resources: {cpu: 2}}]
apps:
  - {name: a, requests: [{resources: {cpu: 2}, duration: 60s}]}
  - {name: b, submit: 20s, requests: [{resources: {cpu: 1}, duration: 20s}]}
)";

TEST(Scenarios, SummarizeWaitsAndUtilization) {
  const v1::Summary summary = Simulate(ParseScenario(kTwoInTurn)).summary();
  EXPECT_EQ(summary.granted(), 2);
  EXPECT_EQ(summary.mean_wait(), 20);
  EXPECT_EQ(summary.max_wait(), 40);
  EXPECT_EQ(summary.bounded_slowdown(), (1 + 3) / 2.0);
  EXPECT_EQ(summary.utilization(), (2 * 60 + 20) / (2 * 80.0));
}

TEST(Scenarios, EveryKindOfExpectationCanFail) {
  const v1::Report report = Simulate(ParseScenario(absl::StrCat(kTwoInTurn, R"(until: 70s
expect:
  - {app: a, state: running, finished: 2..3, ended: 59s}
  - {app: b, started: 0s..59s}
  - {queue: default, running: 0, usage: {cpu: 1.001}, fair_share: {cpu: 1.01}}
  - {queue: nowhere, running: 0}
  - {node: n, state: lost}
)")));
  EXPECT_EQ(report.expectations_size(), 9);
  for (const v1::ExpectationResult& result : report.expectations())
    EXPECT_FALSE(result.met()) << result.DebugString();
}

TEST(Scenarios, OneSeedGivesOneResult) {
  const auto run = [](int seed) {
    return ToJson(Simulate(ParseScenario(absl::StrCat("seed: ", seed, R"(
nodes: [{name: n, count: 3, resources: {cpu: 4}}]
apps: [{name: a, count: 5, requests: [{count: 20, resources: {cpu: 1}, duration: 1s..9s}]}]
)"))));
  };
  EXPECT_EQ(run(1), run(1));
  EXPECT_NE(run(1), run(2));
}

TEST(Scenarios, JsonHasNumbersZerosAndStartedOnlyOnceStarted) {
  const std::string json = ToJson(Simulate(ParseScenario(absl::StrCat(kTwoInTurn, "until: 30s"))));
  EXPECT_THAT(json, testing::HasSubstr("\"running\": 0,\n      \"pending\": 1,"));
  EXPECT_THAT(json, testing::HasSubstr("\"state\": \"APP_STATE_RUNNING\""));
  EXPECT_THAT(json, testing::HasSubstr("\"started\": 0,"));
  EXPECT_EQ(json.find("\"started\""), json.rfind("\"started\""));
}

TEST(Scenarios, BadFilesNameTheCause) {
  const std::string one_app = "apps: [{name: a, requests: [{resources: {cpu: 1}}]}]\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"queues: [{name: a}]", "looks like a queue file"},
      {"config: missing.yaml", "No such file"},
      {"nodes: [{name: n}]", "\"resources\" is missing"},
      {"nodes: [{name: n, count: 500001, resources: {cpu: 1}}]", "limit of 500000"},
      {"nodes: [{name: n, count: 2, resources: {cpu: 1}}, {name: n-2, resources: {cpu: 1}}]",
       "already a node named \"n-2\""},
      {"nodes: [{name: n, resources: {cpu: 1}, ports: 2-1}]", "must rise"},
      {"nodes: [{name: n, resources: {cpu: 1}, reserved: {prd: {cpu: 1}}}]", "prd"},
      {"nodes: [{name: n, resources: {cpu: 1}, reserved: {default: {cpu: 2}}}]",
       "reserves more cpu than it has"},
      {"nodes: [{name: n, resources: {disk: 1Gi}, volumes: [{name: v, size: 2Gi}]}]",
       "its disk is only 1Gi"},
      {"nodes: [{name: n, resources: {gpu: 2}, devices: [a]}]", "lists 1 device but offers 2 gpu"},
      {"apps: [{name: a, requests: [{same_label: rack}]}]", "only for a gang"},
      {"apps: [{name: a, requests: [{selector: {rack: a}, prefer: {rack: b}}]}]",
       "prefers no value"},
      {"apps: [{name: a, requests: [{count: -1, resources: {cpu: 1}}]}]", "below 0"},
      {"apps: [{name: a, requests: [{count: 1.5, resources: {cpu: 1}}]}]", "not a whole number"},
      {"apps: [{name: a, requests: [{count: 1, keep: 1, resources: {cpu: 1}}]}]", "not both"},
      {"apps: [{name: a, requests: [{resources: {gpus: 1}}]}]", "did you mean \"gpu\""},
      {"apps: [{name: a, requests: [{resources: {cpu: 0}}]}]", "no resources"},
      {"apps: [{name: a, requests: [{resources: {cpu: 1}, duration: 2m..1m}]}]", "runs backwards"},
      {"apps: [{name: a, requests: [{keep: 1, resources: {cpu: 1}, duration: 1m}]}]",
       "needs `until`"},
      {one_app + "events: [{at: 1m, cancel: b}]", "no app named \"b\""},
      {one_app + "events: [{at: 1m}]", "say what happens"},
      {one_app + "expect: [{app: a}]", "checks nothing"},
      {one_app + "expect: [{app: a, runing: 1}]", "did you mean \"running\""}};
  for (const auto& [text, cause] : cases) EXPECT_TRUE(Fails(ParseScenario(text), cause)) << text;
}

}  // namespace
}  // namespace fairshare
