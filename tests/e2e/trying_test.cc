#include <nlohmann/json.hpp>

#include "e2e/binary_test.h"

namespace fairshare {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Trying : public BinaryTest {
 protected:
  // a holds the whole node, b waits, and old has an app too.
  void ServeBusy() {
    Serve({"--config", files.Write("queues.yaml", "queues: [{name: a}, {name: b}, {name: old}]")});
    Output({"drive", files.Write("nodes.yaml", "nodes: [{name: n, resources: {cpu: 8}}]")});
    Output({"submit", "--room-only", "--name", "kept", "--queue", "old"});
    Output({"submit", "--room-only", "--name", "hog", "--queue", "a", "--count", "7"});
    Output({"submit", "--room-only", "--name", "late", "--queue", "b", "--count", "9"});
  }
  nlohmann::json Plan(const std::string& text) {
    return nlohmann::json::parse(
        Output({"config", "plan", files.Write("new.yaml", text), "-o", "json"}));
  }
};

TEST_F(Trying, APlanSaysWhatTheReloadThenDoes) {
  ServeBusy();
  const std::string next =
      "preemption: {share_after: 0s, grace: 0s}\nqueues: [{name: a}, {name: b, weight: 6}]";
  const std::string before = Output({"apps", "-o", "json"});
  const nlohmann::json plan = Plan(next);
  EXPECT_EQ(Output({"apps", "-o", "json"}), before);
  EXPECT_EQ(plan["started"], 6);
  EXPECT_EQ(plan["preempted"], 6);
  EXPECT_EQ(plan["starts"][0]["app"], "late");
  EXPECT_EQ(plan["preemptions"][0]["app"], "hog");
  const std::string text = Output({"config", "plan", files.PathOf("new.yaml")});
  EXPECT_THAT(text, ContainsRegex("root.b +cpu +0 +3.5 -> 6 "));
  EXPECT_THAT(text, ContainsRegex("root.old .*drains"));

  files.Write("queues.yaml", next);
  Output({"config", "reload"});
  const nlohmann::json apps = nlohmann::json::parse(Output({"apps", "-o", "json"}))["apps"];
  EXPECT_EQ(apps[1]["preempted"], 6);
  EXPECT_EQ(apps[2]["running"], 6);
}

TEST_F(Trying, APlanLooksPastTheTriggersAndOnlyAtWhatTheFileChanges) {
  ServeBusy();
  const nlohmann::json plan = Plan(
      "preemption: {min_after: 10m, grace: 1m}\n"
      "queues: [{name: a}, {name: b, min: {cpu: 2}}, {name: old}]");
  EXPECT_EQ(plan["preempted"], 2);
  EXPECT_EQ(plan["starts"][0]["after_seconds"], 660);
  EXPECT_THAT(Output({"config", "plan", files.PathOf("queues.yaml")}),
              ContainsRegex("No setting changes.*No share changes.*Nothing would start"));
  EXPECT_TRUE(Exits(1, {"config", "plan", files.Write("bad.yaml", "wieght: 2")}, "bad.yaml:1:1"));
}

TEST_F(Trying, SimulateAndCompareReportDeliveredAgainstDue) {
  const std::string scenario = files.Write("turns.yaml", R"(
config: {queues: [{name: a}, {name: b}]}
nodes: [{name: n, resources: {gpu: 8}}]
apps:
  - {name: x, queue: a, user: ana, requests: [{count: 99, resources: {gpu: 8}, duration: 1h}]}
  - {name: y, queue: a, user: ben, requests: [{count: 99, resources: {gpu: 8}, duration: 1h}]}
  - {name: z, queue: b, user: cy, requests: [{count: 99, resources: {gpu: 8}, duration: 1h}]}
until: 20h)");
  const nlohmann::json report = nlohmann::json::parse(Output({"simulate", scenario, "-o", "json"}));
  EXPECT_NEAR(report.at("queues").at(2)["delivered_hours"]["gpu"], 80, 0.1);
  EXPECT_NEAR(report.at("queues").at(2)["due_hours"]["gpu"], 80, 0.1);
  EXPECT_NEAR(report.at("users").at(1)["delivered_hours"]["gpu"], 40, 0.1);
  EXPECT_NEAR(report.at("users").at(1)["due_hours"]["gpu"], 40, 0.1);
  const std::string heavier =
      files.Write("heavier.yaml", "queues: [{name: a}, {name: b, weight: 3}]");
  EXPECT_THAT(Output({"simulate", scenario, "--compare", heavier}),
              ContainsRegex("b .*80/80 gpu-h -> 120/120 gpu-h"));
}

TEST_F(Trying, ReplayComparesTwoQueueFiles) {
  const std::string log = files.Write("sacct.txt", R"(JobID|User|Submit|ElapsedRaw|NCPUS
1|ana|2024-05-01T09:30:00|60|2
2|ana|2024-05-01T09:30:00|60|2
3|ana|2024-05-01T09:30:00|60|2
4|ben|2024-05-01T09:30:01|60|2
4.0|ben|2024-05-01T09:30:01|60|2
)");
  const std::string per_user = files.Write(
      "users.yaml",
      "routing: [{to: 'root.{user}', create: true}]\nhistory: {half_life: 1h}\nchild_template: {}");
  const Outcome outcome =
      Run({"replay", log, "--nodes", "1", "--node-resources", "cpu=2", "--compare", per_user});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("left out 1 row (line 6): a step of a job"));
  EXPECT_THAT(outcome.out, ContainsRegex("ben .*gains: mean wait 2m59s -> 59s"));
  EXPECT_THAT(outcome.out, ContainsRegex("ana .*loses: mean wait 1m -> 1m40s"));
  EXPECT_TRUE(Exits(2, {"replay", log}, "--nodes"));
  EXPECT_TRUE(Exits(1, {"replay", per_user, "--nodes", "1", "--node-resources", "cpu=2"},
                    "has no job to replay"));
}

}  // namespace
}  // namespace fairshare
