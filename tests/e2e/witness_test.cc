// Results and bills follow what really happened on the node.
#include "absl/strings/str_cat.h"
#include "e2e/cluster_test.h"

namespace fairshare {
namespace {

using testing::HasSubstr;

class Witness : public ClusterTest {
 protected:
  static void Stop(std::unique_ptr<Process>& process, int signal) {
    process->Signal(signal);
    process->Wait();
    process.reset();
  }

  double BilledSeconds() const {
    double seconds = 0;
    const nlohmann::json report = Json({"usage", "--records"});
    for (const nlohmann::json& record : report["records"])
      seconds += record.at("ended").get<double>() -
                 record.value("started", record["granted"].get<double>());
    return seconds;
  }
};

TEST_F(Witness, WhatEndsInTimeWhileTheDaemonIsAwayKeepsItsResultAndItsLength) {
  ServeQueues();
  StartAgent("n");
  const absl::Time before = absl::Now();
  Output(Script({"submit", "-t", "3s", "--retries", "1"},
                std::string("echo >> $0/began; ") + kUntilGo));
  ASSERT_TRUE(Appears("began"));
  Stop(daemon, SIGKILL);
  files.Write("go", "");
  ASSERT_TRUE(
      Eventually([&] { return std::filesystem::is_symlink(files.PathOf("n/running/1/exit")); }));
  const double at_most = absl::ToDoubleSeconds(absl::Now() - before);
  absl::SleepFor(absl::Seconds(3));
  ServeQueues();
  Output({"wait", "1"});
  EXPECT_EQ(Text("began"), "\n");
  EXPECT_LE(BilledSeconds(), at_most);
}

TEST_F(Witness, TheNodeKeepsTheLimitWithNeitherDaemonNorAgent) {
  ServeQueues();
  StartAgent("n");
  Output(Script({"submit", "-t", "2s"}, "echo $$ > $0/pid; exec sleep 100"));
  ASSERT_TRUE(Appears("pid"));
  Stop(daemon, SIGKILL);
  Stop(agents["n"], SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !IsAlive(Text("pid")); }));
  ServeQueues();
  StartAgent("n");
  EXPECT_TRUE(Exits(124, {"attach", "1"}, "time limit"));
  EXPECT_GE(BilledSeconds(), 1.99);
}

TEST_F(Witness, ANewLimitReachesTheNode) {
  ServeQueues();
  StartAgent("n");
  Output(Script({"submit", "-t", "1h"}, "echo > $0/began; exec sleep 1000"));
  ASSERT_TRUE(Appears("began"));
  Output({"update", "1", "--time-limit", "100ms"});
  EXPECT_TRUE(Exits(124, {"attach", "1"}, "time limit"));
}

TEST_F(Witness, AnAgentThatHasStoppedGetsNoWork) {
  ServeQueues();
  StartThreeAgents();
  Stop(agents["n1"], SIGTERM);
  agents.erase("n1");
  EXPECT_EQ(Output(Script({"run", "-t", "20s"}, "echo $FAIRSHARE_NODE $FAIRSHARE_ATTEMPT")),
            "n2 1\n");
}

TEST_F(Witness, KillingTheAgentFailsNothingAndRunsNothingTwice) {
  constexpr size_t kCount = 1500;
  ServeQueues();
  const Words flags = {"--resources", "cpu=16", "--run-as", "root"};
  StartAgent("n", flags);
  Output(Script({"submit", "-c", absl::StrCat(kCount)}, "printf $FAIRSHARE_ATTEMPT >> $0/ran"));
  for (size_t ran = 0; ran + 100 < kCount; ran = Text("ran").size()) {
    ASSERT_TRUE(Eventually([&] { return Text("ran").size() > ran; }));
    Stop(agents["n"], SIGKILL);
    StartAgent("n", flags);
  }
  Output({"wait", "1"});
  EXPECT_EQ(Text("ran"), std::string(kCount, '1'));
}

TEST_F(Witness, ATwinDoesNotTakeOverWhileTheFirstHasWork) {
  ServeQueues();
  StartAgent("n");
  const auto run = Spawn(Script({"run"}, std::string("echo >> $0/began; ") + kUntilGo));
  ASSERT_TRUE(Appears("began"));
  Stop(agents["n"], SIGTERM);
  EXPECT_NE(run->AwaitLog("node n is unreachable"), "");
  const auto twin = Spawn({"agent", "--name", "n", "--data-dir", files.PathOf("twin")});
  EXPECT_NE(twin->AwaitLog("another agent has work running"), "");
  twin->Signal(SIGTERM);
  twin->Wait();
  StartAgent("n");
  files.Write("go", "");
  EXPECT_EQ(run->Wait().status, 0);
  EXPECT_EQ(Text("began"), "\n");
}

TEST_F(Witness, WorkOnALostNodeFailsUnlessItAllowsASecondRun) {
  Serve({"--node-unreachable-after", "1s", "--node-lost-after", "1s"});
  StartAgent("n");
  const auto run = Spawn(Script({"run"}, "echo >> $0/began; exec sleep 100"));
  ASSERT_TRUE(Appears("began"));
  agents["n"]->Signal(SIGSTOP);
  ASSERT_NE(daemon->AwaitLog("node n is l"), "");
  agents["n"]->Signal(SIGCONT);
  const Outcome outcome = run->Wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("node lost; it may not run again"));
  EXPECT_EQ(Text("began"), "\n");
}

TEST_F(Witness, WhatDiesWithTheAgentsContainerRunsAgain) {
  if (Process({"unshare", "--pid", "--fork", "--mount-proc", "true"}).Wait().status != 0)
    GTEST_SKIP() << "it needs a namespace";
  ServeQueues();
  const auto start_container = [&] {
    agents["n"] = std::make_unique<Process>(
        Words{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc", BINARY, "agent",
              "--name", "n", "--run-as", "root", "--data-dir", files.PathOf("n")},
        Words{"HOME=" + files.PathOf("home")});
  };
  start_container();
  Output(
      Script({"submit"},
             "echo $FAIRSHARE_ATTEMPT >> $0/began; [ $FAIRSHARE_ATTEMPT = 2 ] || exec sleep 100"));
  ASSERT_TRUE(Appears("began"));
  Stop(agents["n"], SIGKILL);
  start_container();
  Output({"wait", "1"});
  EXPECT_EQ(Text("began"), "1\n2\n");
  agents.clear();
}

TEST_F(Witness, HoursStayInTheQueueWhereTheyWereUsed) {
  ServeQueues("queues: [{name: a}, {name: b}]");
  StartAgent("n");
  Output(Script({"submit", "-q", "a"}, std::string("echo > $0/began; ") + kUntilGo));
  ASSERT_TRUE(Appears("began"));
  Output({"move", "1", "b"});
  Stop(daemon, SIGKILL);
  ServeQueues("queues: [{name: a}, {name: b}]");
  for (const bool has_ended : {false, true}) {
    const nlohmann::json records = Json({"usage", "--records"})["records"];
    ASSERT_EQ(records.size(), 2);
    EXPECT_EQ(records[0]["queue"], "root.a");
    EXPECT_EQ(records[1]["queue"], "root.b");
    EXPECT_EQ(records[0]["ended"], records[1]["started"]);
    EXPECT_EQ(records[1].contains("ended"), has_ended);
    EXPECT_EQ(Json({"usage"})["usage"][0]["allocations"], 1);
    files.Write("go", "");
    Output({"wait", "1"});
  }
}

}  // namespace
}  // namespace fairshare
