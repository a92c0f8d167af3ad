#include <yaml-cpp/yaml.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "e2e/binary_test.h"

namespace fairshare {
namespace {

using Json = nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

constexpr const char* kQueues = SOURCE_DIR "/config/queues.yaml";

class Commands : public BinaryTest {
 protected:
  Json JsonOf(Words arguments) const {
    arguments.insert(arguments.end(), {"-o", "json"});
    return Json::parse(Output(arguments));
  }
};

TEST_F(Commands, SubmitListAndCancel) {
  Serve();
  Output(
      {"drive", files.Write("nodes.yaml", "nodes: [{name: n, resources: {cpu: 4, memory: 8Gi}}]")});
  EXPECT_EQ(Output({"submit", "--room-only", "--name", "no", "--count", "6", "--resources",
                    "cpu=1,memory=1.5GiB"}),
            "1\n");
  EXPECT_THAT(Output({"queues"}), ContainsRegex("default +1 +4 +2 +4/4 +6Gi/6Gi"));
  EXPECT_THAT(Output({"apps"}), HasSubstr("no node has cpu=1,memory=1.5Gi free"));
  EXPECT_EQ(JsonOf({"nodes"})["nodes"][0]["usage"],
            Json::parse(R"({"cpu": 4, "memory": 6442450944})"));
  EXPECT_EQ(JsonOf({"allocations", "no"})["allocations"].size(), 4);
  const YAML::Node app = YAML::Load(Output({"apps", "-o", "yaml"}))["apps"][0];
  EXPECT_EQ(app["pending"].as<int>(), 2);
  EXPECT_EQ(app["name"].Tag(), "!") << "text must be quoted";

  EXPECT_TRUE(Exits(1, {"cancel", "typo"}, "no app named \"typo\""));
  EXPECT_EQ(JsonOf({"apps", "--state", "running"})["apps"].size(), 1);
  Output({"cancel", "no"});
  EXPECT_EQ(JsonOf({"apps"})["apps"][0]["state"], "APP_STATE_CANCELLED");
  EXPECT_EQ(JsonOf({"queues"})["queues"][0]["running"], 0);
  EXPECT_THAT(Output({"audit"}), HasSubstr("ok"));

  daemon->Signal(SIGTERM);
  EXPECT_EQ(daemon->Wait().status, 0);
  EXPECT_TRUE(Exits(1, {"apps"}, "no daemon answers at " + address));
}

TEST_F(Commands, AClientThatStartsBeforeTheFirstDaemonFindsItsToken) {
  const std::unique_ptr<Process> client = Spawn({"queues"});
  absl::SleepFor(absl::Milliseconds(200));
  Serve();
  const Outcome outcome = client->Wait();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("default"));
}

TEST_F(Commands, DriveGivesWhatSimulateGives) {
  const std::string scenario = SOURCE_DIR "/tests/scenarios/selectors-cancel-and-a-late-node.yaml";
  Serve({"--config", files.Write("queues.yaml", "queues: [{name: q}]")});
  // A daemon's lags run in real time.
  const auto without_lags = [](nlohmann::json report) {
    report.erase("users");
    for (nlohmann::json& app : report["apps"])
      app["reason"] = absl::StripSuffix(app["reason"].get<std::string>(), " by admin");
    for (const char* const list : {"queues", "by_queue", "by_user"}) {
      for (nlohmann::json& row : report[list]) {
        for (const char* const key : {"owed_hours", "delivered_hours", "due_hours"}) row.erase(key);
      }
    }
    return report;
  };
  EXPECT_EQ(without_lags(JsonOf({"drive", scenario, "--speed", "10000", "--clean"})),
            without_lags(JsonOf({"simulate", scenario})));
  EXPECT_EQ(JsonOf({"nodes", "--state", "ready"})["nodes"].size(), 0);
}

TEST_F(Commands, DriveBringsTheKindsOfItsNodes) {
  Serve();
  Output({"drive", SOURCE_DIR "/tests/scenarios/a-node-adds-a-kind.yaml"});
}

TEST_F(Commands, TheExampleMeetsItsExpectationsBothWays) {
  const std::string scenario = SOURCE_DIR "/config/busy-cluster.yaml";
  Serve({"--config", kQueues});
  Output({"simulate", scenario});
  Output({"drive", scenario, "--speed", "100000"});
  EXPECT_TRUE(JsonOf({"audit"})["ok"]);
}

TEST_F(Commands, AWrongExpectationExitsOne) {
  const std::string file = files.Write(
      "wrong.yaml",
      "nodes: [{name: n, resources: {cpu: 1}}]\nexpect:\n  - {queue: root, running: 3}\n");
  EXPECT_TRUE(Exits(1, {"simulate", file}, "wrong.yaml:3: queue root: running is 0, expected 3"));
}

TEST_F(Commands, ConfigCheckShowsSettingsOrErrors) {
  const Json queue =
      JsonOf({"config", "check",
              files.Write("q.yaml", "queues: [{name: a, max: {gpu: 0, cpu: 50%}}]")})["queues"][1];
  EXPECT_EQ(queue["max"], Json::parse(R"({"gpu": 0})"));
  EXPECT_EQ(queue["max_percent"]["cpu"], 50);
  const std::string bad = files.Write("bad.yaml", "queues: [{name: a, wieght: 1}]");
  EXPECT_TRUE(Exits(1, {"config", "check", bad}, "bad.yaml:1:20: unknown key"));
  EXPECT_TRUE(Exits(1, {"serve", "--config", bad}, "bad.yaml:1:20: unknown key"));
}

TEST_F(Commands, WrongUsageExitsTwo) {
  EXPECT_TRUE(Exits(2, {}, "Commands"));
  EXPECT_TRUE(Exits(2, {"queus"}, "did you mean \"queues\""));
  EXPECT_TRUE(Exits(2, {"queues", "--wach"}, "did you mean \"--watch\""));
  EXPECT_TRUE(Exits(2, {"queues", "-o", "xml"}, "not table, json or yaml"));
  EXPECT_TRUE(Exits(2, {"submit", "--room-only", "--count", "-3"}, "--count"));
  EXPECT_TRUE(Exits(2, {"submit", "--room-only", "--count", "1", "--keep", "1"}, "not both"));
  EXPECT_TRUE(Exits(2, {"simulate"}, "SCENARIO"));
  EXPECT_THAT(Output({"submit", "--help"}), HasSubstr("Examples:"));
  EXPECT_THAT(Output({"--version"}), ContainsRegex("^fairshare [0-9]"));
}

TEST_F(Commands, RefusalsExitOneAndLeaveNothing) {
  Serve();
  EXPECT_TRUE(Exits(1, {"submit", "--room-only", "--resources", "memory=4096"}, "needs a unit"));
  EXPECT_TRUE(Exits(1, {"submit", "--room-only", "--queue", "nope"}, "no queue \"nope\""));
  EXPECT_TRUE(Exits(1, {"submit", "--room-only", "--name", ""}, "name is empty"));
  EXPECT_TRUE(Exits(1, {"submit", "--room-only", "--name", "a\x1b[2J"}, "a\\x1b[2J"));
  EXPECT_TRUE(JsonOf({"apps"})["apps"].empty());
  EXPECT_TRUE(Exits(1, {"serve", "--listen", address, "--data-dir", files.PathOf("second")},
                    "cannot listen"));
}

}  // namespace
}  // namespace fairshare
