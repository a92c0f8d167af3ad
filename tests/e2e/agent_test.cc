#include <sys/stat.h>

#include "absl/strings/str_split.h"
#include "e2e/cluster_test.h"

namespace fairshare {

namespace {

using Agents = ClusterTest;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST_F(Agents, RunGivesOutputStatusAndExactArguments) {
  ServeQueues();
  StartAgent("n", {"--resources", "cpu=2,gpu=2", "--run-as", "root"});
  const Outcome outcome = Run(Script({"run"}, "echo out; echo err >&2; exit 3"));
  EXPECT_EQ(std::tuple(outcome.status, outcome.out, outcome.err), std::tuple(3, "out\n", "err\n"));
  EXPECT_EQ(Output({"run", "--", "printf", "%s|", "a b", "$HOME", "*", ""}), "a b|$HOME|*||");
  EXPECT_EQ(Output({"run", "--", "pwd", "-P"}), std::filesystem::current_path().string() + "\n");
  EXPECT_EQ(Output({"run", "--", "ls", "/proc/self/fd"}), "0\n1\n2\n3\n");
  const std::string script = "echo [$CUDA_VISIBLE_DEVICES] $FAIRSHARE_PORTS $HOME";
  EXPECT_EQ(Output(Script({"run", "-r", "gpu=2", "--ports", "2"}, script)),
            "[0,1] 31000,31001 " + files.PathOf("home") + "\n");
  EXPECT_THAT(Output(Script({"run"}, script)), HasSubstr("[] /"));
  EXPECT_TRUE(Exits(127, {"run", "--", "no-such-program"}, "cannot run no-such-program"));
  EXPECT_TRUE(Exits(124, {"run", "-t", "100ms", "--", "sleep", "100"}, "time limit"));
  Output({"run", "--output", files.PathOf("out-%i"), "--index", "7", "--", "echo", "filed"});
  EXPECT_EQ(Text("out-7"), "filed\n");
}

TEST_F(Agents, RunSaysWhyItWaitsAndCancelsOnCtrlC) {
  ServeQueues();
  const auto run = Spawn(Script({"run", "-n", "job"}, "echo $$ > $0/pid; exec sleep 100"));
  EXPECT_EQ(run->AwaitLog("waits: "), "no node is in the cluster");
  StartAgent("n");
  ASSERT_TRUE(Appears("pid"));
  run->Signal(SIGINT);
  EXPECT_EQ(run->Wait().status, 130);
  EXPECT_EQ(AppNamed("job")["state"], "APP_STATE_CANCELLED");
  EXPECT_FALSE(IsAlive(Text("pid")));
}

TEST_F(Agents, TeamsShareThreeNodesByWeight) {
  ServeQueues("queues: [{name: a, weight: 2}, {name: b}]");
  for (const char* const team : {"a", "b"})
    Output(Script({"submit", "-q", team, "-n", team, "-c", "50"},
                  "echo >> $0/$FAIRSHARE_APP; exec sleep 100"));
  StartThreeAgents();
  EXPECT_TRUE(Eventually([&] { return Text("a").size() + Text("b").size() == 6; }));
  EXPECT_EQ(std::pair(Text("a"), Text("b")), std::pair(std::string(4, '\n'), std::string(2, '\n')));
}

TEST_F(Agents, AVictimHasItsGraceAndThenRunsAgain) {
  ServeQueues("{preemption: {share_after: 0s, grace: 1s}, queues: [{name: a}, {name: b}]}");
  StartThreeAgents();
  Output(Script({"submit", "-q", "a", "-n", "rich", "-c", "3", "-r", "cpu=2"},
                "trap 'sleep 0.2; echo saved > $0/saved' TERM; echo $FAIRSHARE_ATTEMPT >> "
                "$0/attempts; while :; do sleep 0.02; done"));
  ASSERT_TRUE(Eventually([&] { return Text("attempts") == "1\n1\n1\n"; }));
  EXPECT_EQ(Output(Script({"run", "-q", "b", "-r", "cpu=2"}, "cat $0/saved")), "saved\n");
  EXPECT_TRUE(Eventually([&] { return Text("attempts") == "1\n1\n1\n2\n"; }));
  const nlohmann::json victim = Json({"allocations", "rich", "--state", "ended"})["allocations"][0];
  EXPECT_EQ(victim["end_reason"], "END_REASON_PREEMPTED");
  EXPECT_EQ(victim["exit_code"], 128 + SIGKILL);
  EXPECT_EQ(AppNamed("rich")["failed"], 0);
}

TEST_F(Agents, TheMembersOfAGangReachEachOtherAndFailTogether) {
  ServeQueues();
  StartThreeAgents();
  const std::string script = files.Write("member.py", R"(
import os, socket, time
address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
if os.environ["RANK"] == "0":
    server = socket.create_server(address)
    others = range(int(os.environ["WORLD_SIZE"]) - 1)
    print(*sorted(server.accept()[0].recv(9).decode() for _ in others))
else:
    while (peer := socket.socket()).connect_ex(address):
        time.sleep(0.02)
    peer.send(os.environ["RANK"].encode())
)");
  EXPECT_EQ(Output({"run", "--gang", "-c", "3", "-r", "cpu=2", "--", "/usr/bin/python3", script}),
            "0: 1 2\n");
  EXPECT_TRUE(Exits(9,
                    Script({"run", "--gang", "-c", "3"}, "[ $RANK = 1 ] && exit 9; exec sleep 100"),
                    "gang failed"));
}

TEST_F(Agents, WorkOutlivesTheDaemonAndTheAgent) {
  ServeQueues();
  StartThreeAgents();
  const auto run = Spawn(
      Script({"run", "-n", "job"}, std::string("echo before; echo $FAIRSHARE_NODE >> $0/node; ") +
                                       kUntilGo + "echo after; echo > $0/done; exit 7"));
  ASSERT_TRUE(Appears("node"));
  ASSERT_EQ(Text("node"), "n1\n");
  daemon->Signal(SIGKILL);
  daemon->Wait();
  ServeQueues();
  ASSERT_EQ(agents["n1"]->AwaitLog("has joined, with "), "1 running");
  agents["n1"].reset();
  StartAgent("n1");
  // This time it ends while no agent is there.
  agents["n1"].reset();
  files.Write("go", "");
  ASSERT_TRUE(Appears("done"));
  StartAgent("n1");
  const Outcome outcome = run->Wait();
  EXPECT_EQ(std::pair(outcome.status, outcome.out), std::pair(7, std::string("before\nafter\n")));
  EXPECT_EQ(Text("node"), "n1\n");
}

TEST_F(Agents, WorkThatWasCancelledOrGivenUpWhileItsAgentWasAwayIsStopped) {
  Serve({"--node-unreachable-after", "1s", "--node-lost-after", "1s"});
  StartAgent("n");
  for (const char* const name : {"cancelled", "lost"})
    Output(Script({"submit", "-n", name, "--requeue"},
                  "echo $$ > $0/$FAIRSHARE_APP-$FAIRSHARE_ATTEMPT; exec sleep 100"));
  ASSERT_TRUE(Appears("cancelled-1") && Appears("lost-1"));
  agents["n"]->Signal(SIGSTOP);
  Output({"cancel", "cancelled"});
  ASSERT_NE(daemon->AwaitLog("node n is l"), "");
  agents["n"]->Signal(SIGCONT);
  EXPECT_TRUE(Appears("lost-2"));
  EXPECT_TRUE(
      Eventually([&] { return !IsAlive(Text("cancelled-1")) && !IsAlive(Text("lost-1")); }));
  Output({"audit"});
}

TEST_F(Agents, AForkingCommandLeavesNothingBehind) {
  ServeQueues();
  StartAgent("n");
  const std::string escapes = "(trap '' TERM; setsid sleep 100 & echo $! > $0/$FAIRSHARE_APP); ";
  Output(Script({"run", "-n", "ends"}, escapes));
  EXPECT_FALSE(IsAlive(Text("ends")));
  Output(Script({"submit", "-n", "stopped"}, escapes + "sleep 100"));
  ASSERT_TRUE(Appears("stopped"));
  Output({"cancel", "stopped"});
  EXPECT_EQ(Run({"wait", "stopped"}).status, 1);
  EXPECT_FALSE(IsAlive(Text("stopped")));
}

TEST_F(Agents, TheUmaskCarriesOverAndOutputIsNotLostInSilence) {
  ServeQueues();
  StartAgent("n");
  const auto in_shell = [&](const std::string& line) {
    return Process({"sh", "-c", line, BINARY}, {"HOME=" + files.PathOf("home")}).Wait();
  };
  EXPECT_EQ(in_shell("umask 027; $0 run -- sh -c umask").out, "0027\n");
  EXPECT_EQ(in_shell("$0 run -- echo hi > /dev/full").status, 1);
  EXPECT_EQ(Output({"run", "--", "bash", "-c", "exec > >(sleep 0.1; sort -r); seq 2"}), "2\n1\n");
}

TEST_F(Agents, ASecondAgentOfTheSameNameWaits) {
  ServeQueues();
  StartAgent("n");
  Output({"run", "--", "true"});
  const auto twin = Spawn({"agent", "--name", "n", "--data-dir", files.PathOf("twin")});
  EXPECT_NE(twin->AwaitLog("another agent is connected"), "");
  twin->Signal(SIGTERM);
  EXPECT_EQ(twin->Wait().status, 0);
}

TEST_F(Agents, ACommandThatIsStoppedAtAShutdownRunsAgain) {
  ServeQueues();
  StartAgent("n");
  EXPECT_EQ(Output(Script({"run"},
                          "trap 'exit 0' TERM; [ $FAIRSHARE_ATTEMPT = 2 ] || { kill $PPID; sleep "
                          "100; }; echo $FAIRSHARE_ATTEMPT")),
            "2\n");
}

TEST_F(Agents, ACommandWhoseSupervisorIsKilledFails) {
  ServeQueues();
  StartAgent("n");
  EXPECT_TRUE(
      Exits(137, Script({"run"}, "kill -9 $PPID; exec sleep 100"), "its supervisor was killed"));
}

TEST_F(Agents, ArraysRetryAndAreCancelledAndRerunByIndex) {
  ServeQueues();
  StartThreeAgents();
  Output(Script({"submit", "-n", "sweep", "-c", "5", "--max-parallel", "2", "--retries", "1"},
                std::string(kUntilGo) +
                    "echo $FAIRSHARE_ATTEMPT; [ $FAIRSHARE_INDEX != 2 ] || [ -e $0/fixed ]"));
  EXPECT_THAT(Output({"explain", "sweep"}), HasSubstr("2 running, 3 pending"));
  Output({"cancel", "sweep", "--index", "0,4"});
  EXPECT_TRUE(Exits(1, {"cancel", "sweep", "--index", "5"}, "has no index 5"));
  files.Write("go", "");
  const Outcome waited = Run({"wait", "sweep"});
  EXPECT_EQ(waited.status, 1);
  EXPECT_THAT(waited.out, HasSubstr("2 succeeded, 1 failed, 2 cancelled"));
  EXPECT_EQ(Output({"logs", "sweep", "--index", "1-3"}), "1: 1\n2: 2\n3: 1\n");
  files.Write("fixed", "");
  Output({"rerun", "sweep"});
  EXPECT_EQ(Output({"logs", "-f", "sweep"}), "1\n");
  EXPECT_EQ(Json({"allocations", "sweep"})["allocations"][0]["index"], 2);
  Output({"wait", "sweep"});
}

TEST_F(Agents, ACommandsTokenIsForItsOwnAppWhileThatLives) {
  ServeQueues();
  StartAgent("n");
  Output({"submit", "-n", "other", "--", "sleep", "100"});
  const std::filesystem::path binary = BINARY;
  const std::string self = binary;
  const Outcome inside = Run(Script(
      {"run"}, "echo $FAIRSHARE_TOKEN > $0/token; " + self + " allocations $FAIRSHARE_APP_ID; " +
                   self + " cancel 1 || " + self + " submit -- true || " + self + " usage"));
  EXPECT_THAT(inside.out, HasSubstr("running"));
  EXPECT_EQ(
      std::vector<std::string>(absl::StrSplit(inside.err, "only for calls about app 2")).size(), 4)
      << inside.err;
  EXPECT_TRUE(Exits(1, {"allocations", "2", "--token-file", files.PathOf("token")}, "has ended"));
  std::string forged = Text("token");
  forged[std::string("fsapp_").size()] = '1';
  EXPECT_TRUE(Exits(1, {"cancel", "1", "--token-file", files.Write("forged", forged)},
                    "not one of this daemon's"));
}

TEST_F(Agents, OneUserNeitherReadsAnothersLogsNorRunsAsThem) {
  ServeQueues();
  // Accounts that every system has stand for two people.
  StartAgent("n", {"--allow-users", "daemon,bin"});
  const std::string account = Output(As("daemon", {"run", "-n", "secret", "--", "id", "-Gn"}));
  EXPECT_EQ(Output(As("daemon", {"logs", "secret"})), account);
  EXPECT_TRUE(Exits(1, As("bin", {"logs", "daemon/secret"}), "may not read the output"));
  EXPECT_TRUE(Exits(1, As("bin", {"run", "--user", "daemon", "--", "id"}), "may not submit as"));
  EXPECT_TRUE(Exits(126, As("sys", {"run", "--", "id"}), "--allow-users"));
  if (geteuid() != 0) return;
  EXPECT_EQ(account, "daemon\n");
  EXPECT_EQ(Output(As("bin", {"run", "--", "sh", "-c", "echo hi > /dev/stdout"})), "hi\n");
  EXPECT_TRUE(Exits(1, {"rerun", "daemon/secret", "--index", "0"}, "only its own user"));
  Output({"rerun", "daemon/secret", "--index", "0", "--new-environment"});
  EXPECT_EQ(Output({"logs", "-f", "daemon/secret"}), account);
  EXPECT_EQ(Output({"run", "--", "id", "-un"}), "nobody\n");
  EXPECT_EQ(Output(As("root", {"run", "--", "id", "-un"})), "nobody\n");
  EXPECT_TRUE(Exits(126, As("stranger", {"run", "--", "id"}), "no account named"));
  EXPECT_TRUE(Exits(126, As("bin", {"run", "--output", files.PathOf("owned"), "--", "id"}),
                    "Permission denied"));
  EXPECT_FALSE(Exists(files.PathOf("owned")));
}

TEST_F(Agents, ANodeDrainsWhileItsHealthScriptFails) {
  ServeQueues();
  const std::string script =
      files.Write("health", "#!/bin/sh\n[ ! -e $0.broken ] || { echo fan stuck; exit 1; }\n");
  chmod(script.c_str(), S_IRWXU);
  StartAgent("n", {"--health-script", script, "--health-interval", "100ms"});
  files.Write("health.broken", "");
  ASSERT_NE(daemon->AwaitLog("node n is out of"), "");
  EXPECT_THAT(Output({"nodes"}), ContainsRegex("drained .*fan stuck"));
  std::filesystem::remove(files.PathOf("health.broken"));
  Output({"run", "--", "true"});
}

TEST_F(Agents, ThePrintedLineJoinsANodeOverTlsWithItsGpus) {
  Output({"tls", "init", "--hosts", "localhost"});
  ServeQueues();
  const std::string printed = Run({"token", "create", "gpu-1", "--role", "node"}).err;
  const std::string line = printed.substr(printed.find("FAIRSHARE_JOIN="));
  chmod(files.Write("nvidia-smi", "#!/bin/sh\necho '0, Big GPU'; echo '1, Big GPU'\n").c_str(),
        S_IRWXU);
  const std::string path =
      absl::StrCat("PATH=", std::filesystem::path(BINARY).parent_path().string(), ":",
                   files.PathOf("."), ":$PATH");
  agents["gpu-1"] = std::make_unique<Process>(
      Words{"sh", "-c",
            absl::StrCat(path, " exec env ", absl::StripAsciiWhitespace(line),
                         " --run-as root --data-dir ", files.PathOf("agent"))},
      Words{"HOME=/nowhere"});
  ASSERT_NE(agents["gpu-1"]->AwaitLog("node gpu-1 has"), "") << agents["gpu-1"]->Wait().err;
  EXPECT_THAT(Output({"nodes"}), ContainsRegex("0/2 .*gpu_model=Big GPU"));
  const std::string seen =
      Output(Script({"run", "-r", "gpu=1"}, std::string("env; HOME=/nowhere ") + BINARY +
                                                " allocations $FAIRSHARE_APP_ID"));
  EXPECT_THAT(seen, ContainsRegex("gpu=1.* devices 0"));
  EXPECT_THAT(seen, Not(HasSubstr("FAIRSHARE_JOIN")));
  EXPECT_TRUE(Exits(1, {"agent", "--data-dir", files.PathOf("agent")}, "another agent is using"));
}

TEST_F(Agents, DevNeedsNoSetUpAndStopsItsCommands) {
  const auto dev = Spawn({"dev", "--listen", "127.0.0.1:0"});
  ASSERT_NE(dev->AwaitLog("listening on "), "");
  Output(Script({"submit"}, "echo $$ > $0/pid; exec sleep 100"));
  ASSERT_TRUE(Appears("pid"));
  dev->Signal(SIGINT);
  EXPECT_EQ(dev->Wait().status, 0);
  EXPECT_FALSE(IsAlive(Text("pid")));
}

}  // namespace

}  // namespace fairshare
