#include <csignal>
#include <nlohmann/json.hpp>

#include "e2e/binary_test.h"

namespace fairshare {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Teams : public BinaryTest {
 protected:
  void ServeWithNode(const std::string& queue_file) {
    Serve({"--config", files.Write("queues.yaml", queue_file)});
    Output({"drive", files.Write("nodes.yaml", "nodes: [{name: n, resources: {cpu: 8}}]")});
  }
};

TEST_F(Teams, HoldsDemandAndDrains) {
  ServeWithNode("queues: [{name: a}, {name: b}]");
  Output({"submit", "--room-only", "--name", "small", "--queue", "a", "--count", "2"});
  Output({"submit", "--room-only", "--name", "wide", "--queue", "b", "--gang", "--count", "2",
          "--resources", "cpu=4"});
  EXPECT_THAT(
      Output({"nodes"}),
      ContainsRegex("2/8 +cpu=6 .*holds for app 2 .wide., and waits for 2 allocations of app 1"));
  EXPECT_THAT(Output({"explain", "wide"}), HasSubstr("the hold is given up in 2h"));
  EXPECT_THAT(Output({"demand"}), ContainsRegex("2 +2 +cpu=4 +free room"));

  EXPECT_THAT(Output({"node", "drain", "n", "--deadline", "1h", "--reason", "new fan"}),
              ContainsRegex("draining .*new fan; its work is stopped in 1h"));
  EXPECT_THAT(Output({"allocations", "small"}),
              ContainsRegex("to be stopped in .* as its node drains"));
  EXPECT_TRUE(Exits(1, {"node", "remove", "n"}, "drain it first"));
  EXPECT_THAT(Output({"node", "undrain", "n"}), HasSubstr("ready"));
  Output({"node", "remove", "n", "--force"});
  EXPECT_EQ(nlohmann::json::parse(Output({"nodes", "-o", "json"}))["nodes"].size(), 0);
  Output({"audit"});
}

TEST_F(Teams, LimitsExplainReloadUpdateAndMove) {
  ServeWithNode(
      "queues:\n  - {name: a, admin: {users: [lead]}, limits: [{user: ana, max: {cpu: 2}}]}\n  - "
      "{name: b}\n");
  Output(
      {"submit", "--room-only", "--user", "ana", "--name", "job", "--queue", "a", "--count", "5"});
  EXPECT_THAT(Output({"explain", "ana/job"}),
              HasSubstr("user ana holds 2 of the 2 cpu allowed in root.a (queues.yaml:2)"));
  EXPECT_THAT(Output({"users"}), ContainsRegex("root.a +user ana +1 +2 +3 +cpu=2 .* cpu=2"));

  files.Write("queues.yaml", "queues: [{name: a, wieght: 2}, {name: c}]");
  EXPECT_TRUE(Exits(1, {"config", "reload"}, "queues.yaml:1:20: unknown key"));
  files.Write("queues.yaml",
              "queues: [{name: a, admin: {users: [lead]}, limits: [{user: ana, max: {cpu: 3}}]}, "
              "{name: c}]");
  EXPECT_EQ(Output({"config", "reload"}),
            "root.a: limit of user ana cpu=2 -> cpu=3\n+ root.c\n- root.b\n");

  const std::string lead = files.PathOf("lead.token");
  Output({"token", "create", "lead", "--file", lead});
  EXPECT_THAT(Output({"update", "ana/job", "--count", "7", "--token-file", lead}),
              HasSubstr("3 running, 4 pending"));
  EXPECT_THAT(Output({"move", "ana/job", "c", "--token-file", lead}),
              HasSubstr("in root.c: 7 running"));
  EXPECT_TRUE(Exits(1, {"cancel", "ana/job", "--token-file", lead}, "belongs to"));

  files.Write("queues.yaml", "queues: [{name: a}]");
  daemon->Signal(SIGHUP);
  ASSERT_NE(daemon->AwaitLog("SIGHUP reloaded"), "");
  EXPECT_THAT(Output({"queues"}), ContainsRegex("c +1 +7 .*draining"));
  Output({"audit"});
}

TEST_F(Teams, UsageHistoryAndCreatedQueuesSurviveARestart) {
  const std::string queue_file =
      "{history: {half_life: 1h}, routing: [{to: '{user}', create: true}], child_template: {max: "
      "{cpu: 4}}}";
  ServeWithNode(queue_file);
  Output({"submit", "--room-only", "--user", "=cmd()", "--name", "ended", "--count", "2"});
  Output({"submit", "--room-only", "--user", "ana", "--count", "9"});
  Output({"cancel", "=cmd()/ended"});
  Output({"backup", files.PathOf("backup.db")});
  daemon->Signal(SIGKILL);
  daemon->Wait();
  std::filesystem::create_directory(files.PathOf("restored"));
  std::filesystem::copy(files.PathOf("backup.db"), files.PathOf("restored/fairshare.db"));
  Serve({"--config", files.PathOf("queues.yaml"), "--data-dir", files.PathOf("restored")});

  const auto json = [&](Words words) {
    words.insert(words.end(), {"-o", "json"});
    return nlohmann::json::parse(Output(words));
  };
  const nlohmann::json report = json({"usage", "--records"});
  ASSERT_EQ(report["records"].size(), 6);
  const nlohmann::json& ended = report["records"][0];
  EXPECT_NEAR(report["usage"][0]["resource_hours"]["cpu"].get<double>(),
              2 * (ended["ended"].get<double>() - ended["granted"].get<double>()) / 3600, 1e-9);
  EXPECT_THAT(Output({"usage", "-o", "csv"}), HasSubstr("\r\n\"'=cmd()\",2,"));
  EXPECT_THAT(Output({"usage", "--by", "queue"}), ContainsRegex("root.ana +4 "));

  Output({"submit", "--room-only", "--user", "=cmd()"});
  const nlohmann::json queues = json({"queues"})["queues"];
  EXPECT_EQ(queues[1]["max"]["cpu"], 4);
  EXPECT_EQ(queues[2]["running"], 0);
  EXPECT_GT(queues[2]["past_usage"].get<double>(), 0);
}

}  // namespace
}  // namespace fairshare
