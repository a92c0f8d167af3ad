// Input, terminals, exec and forward, with a real agent.
#include "e2e/cluster_test.h"
#include "e2e/terminal.h"
#include "gmock/gmock.h"

namespace fairshare {

namespace {

using testing::HasSubstr;

class Tunnels : public ClusterTest {
 protected:
  void SetUp() override {
    ServeQueues();
    StartAgent("n1");
  }

  Words InShell(const std::string& script) const {
    return {"/usr/bin/env",
            "HOME=" + files.PathOf("home"),
            "FAIRSHARE_SERVER=" + address,
            std::string("F=") + BINARY,
            "bash",
            "-c",
            script};
  }
  std::string Shell(const std::string& script) const { return Process(InShell(script)).Wait().out; }

  void RestartBoth() {
    for (Process* const process : {daemon.get(), agents["n1"].get()}) {
      process->Signal(SIGKILL);
      process->Wait();
    }
    ServeQueues();
    StartAgent("n1");
  }
};

TEST_F(Tunnels, RunPassesOnItsInputAndEachAttemptGetsAllOfIt) {
  EXPECT_EQ(Shell("seq 1000000 | $F run -- md5sum"), Shell("seq 1000000 | md5sum"));
  EXPECT_EQ(Shell("seq 3 | $F run --retries 1 -- sh -c 'wc -l; [ $FAIRSHARE_ATTEMPT = 2 ]'"),
            "3\n3\n");
  EXPECT_EQ(Shell("yes | $F run -- head -n 1; echo $?"), "y\n0\n");
  EXPECT_EQ(Shell("seq 3 | { $F run --no-input -- cat; wc -l; }"), "3\n");
}

TEST_F(Tunnels, ATerminalResizesTakesCtrlCAndOutlastsRestarts) {
  Terminal shell(InShell("exec $F run --pty -- bash --norc"));
  shell.Type("stty size; tty\n");
  EXPECT_TRUE(shell.Shows("24 80"));
  EXPECT_TRUE(shell.Shows("/dev/pts/"));
  EXPECT_FALSE(shell.Echoes());
  shell.Resize(50, 132);
  shell.Type(
      "until [ \"$(stty size)\" = '50 132' ]; do sleep 0.02; done; sh -c 'echo $((6*7)); exec "
      "sleep 600'\n");
  EXPECT_TRUE(shell.Shows("42"));
  shell.Type("\x03");
  shell.Type("echo status $?\n");
  EXPECT_TRUE(shell.Shows("status 130"));
  RestartBoth();
  shell.Type("exit 5\n");
  EXPECT_EQ(shell.Wait(), 5);
  EXPECT_TRUE(shell.Echoes());
}

TEST_F(Tunnels, ExecOutlastsRestartsButNotItsClient) {
  Output({"submit", "-n", "job", "--", "sleep", "600"});
  const auto inside = Spawn(
      Script({"exec", "job"}, absl::StrCat("echo > $0/began; ", kUntilGo, "echo done; exit 4")));
  ASSERT_TRUE(Appears("began"));
  RestartBoth();
  files.Write("go", "");
  const Outcome outcome = inside->Wait();
  EXPECT_EQ(outcome.status, 4);
  EXPECT_EQ(outcome.out, "done\n");

  const auto left = Spawn(Script({"exec", "job"}, "echo $$ > $0/pid; exec sleep 600"));
  ASSERT_TRUE(Appears("pid"));
  left->Signal(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !IsAlive(Text("pid")); }));
  EXPECT_TRUE(Exits(127, {"exec", "job", "--", "nonesuch"}, "cannot run nonesuch"));
}

TEST_F(Tunnels, AReaderThatStallsHoldsUpOnlyItsOwnCommand) {
  Output({"submit", "-n", "job", "--", "sleep", "600"});
  const auto stalled = Spawn(
      Script({"exec", "job"}, "echo > $0/began; head -c 50000000 /dev/zero; echo > $0/ended"));
  ASSERT_TRUE(Appears("began"));
  EXPECT_EQ(Output({"run", "--", "echo", "on"}), "on\n");
  EXPECT_EQ(Text("ended"), "");
  EXPECT_EQ(stalled->Wait().out.size(), 50'000'000);
}

TEST_F(Tunnels, ForwardReachesAPortOfTheJob) {
  Output(Script({"submit", "-n", "notebook", "--ports", "1"},
                "seq 300000 > page; exec python3 -m http.server -b 127.0.0.1 $FAIRSHARE_PORTS"));
  const std::string port = AllocationsOf("notebook")[0]["ports"][0].dump();
  const Process forward(
      InShell("exec $F forward notebook 0:" + port + " > " + files.PathOf("forward")));
  ASSERT_TRUE(Appears("forward"));
  const std::string fetch =
      "python3 -c 'import urllib.request as r; print(len(r.urlopen(\"http://" +
      Text("forward").substr(0, Text("forward").find(' ')) + "/page\").read()))'";
  EXPECT_TRUE(Eventually([&] { return Shell(fetch) == "1988895\n"; }));
  EXPECT_TRUE(Exits(1, As("ana", {"forward", "1", "0:" + port}), "and admins may"));
}

TEST_F(Tunnels, ACommandIsSignalledByHandAndBeforeItsLimit) {
  const std::string traps =
      "trap 'echo warned; exit 0' USR1; echo > $0/began; while :; do sleep 0.02; done";
  EXPECT_EQ(Output(Script({"run", "-t", "1h1s", "--signal", "USR1@1h"}, traps)), "warned\n");
  std::filesystem::remove(files.PathOf("began"));
  Output(Script({"submit", "-n", "job"}, traps));
  ASSERT_TRUE(Appears("began"));
  Output({"requeue", "job"});
  ASSERT_TRUE(Eventually([&] { return AllocationsOf("job").size() == 2; }));
  Output({"signal", "job", "KILL"});
  EXPECT_THAT(Run({"wait", "job"}).out, HasSubstr("was killed by SIGKILL"));
}

}  // namespace

}  // namespace fairshare
