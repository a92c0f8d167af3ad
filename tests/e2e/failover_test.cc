#include "absl/strings/str_join.h"
#include "api/client.h"
#include "e2e/cluster_test.h"
#include "support/etcd_cluster.h"

namespace fairshare {
namespace {

using testing::HasSubstr;

// Daemon 0 leads first.
class Failover : public ClusterTest {
 protected:
  struct Member {
    std::string address = "127.0.0.1:0";
    std::unique_ptr<Process> process;
  };

  void TearDown() override {
    if (agents.empty()) return;
    const nlohmann::json listed = Json({"apps"});
    for (const auto& app : listed["apps"]) Run({"cancel", app["id"]});
    EXPECT_TRUE(Eventually([&] { return Json({"queues"})["queues"][0]["running"] == 0; }));
  }

  std::string DirectoryOf(size_t i) const { return files.PathOf(absl::StrCat("daemon", i)); }
  std::string FileOf(size_t i) const { return DirectoryOf(i) + ".yaml"; }

  void Start(size_t i) {
    if (!Exists(FileOf(i))) WriteFileOf(i, "queues: [{name: default}]\n");
    daemons.resize(std::max(daemons.size(), i + 1));
    Member& member = daemons[i];
    member.process = std::make_unique<Process>(
        Words{BINARY, "serve", "--etcd", etcd.urls(), "--listen", member.address, "--data-dir",
              DirectoryOf(i), "--config", FileOf(i)},
        Words{"HOME=" + DirectoryOf(i)});
    member.address = member.process->AwaitLog("listening on ");
    ASSERT_NE(member.address, "") << member.process->Wait().err;
  }

  void StartAll(size_t count) {
    std::vector<std::string> addresses;
    for (size_t i = 0; i < count; ++i) {
      Start(i);
      addresses.push_back(daemons[i].address);
    }
    address = absl::StrJoin(addresses.rbegin(), addresses.rend(), ",");
    std::filesystem::create_directories(files.PathOf("home/.config/fairshare"));
    files.Write("home/.config/fairshare/token", ReadFile(DirectoryOf(0) + "/admin.token").value());
  }

  void WriteFileOf(size_t i, const std::string& text) {
    files.Write(absl::StrCat("daemon", i, ".yaml"), text);
  }

  int End(size_t i, int signal) {
    daemons[i].process->Signal(signal);
    return daemons[i].process->Wait().status;
  }

  std::unique_ptr<Process> RunUntilToldToStop() {
    std::unique_ptr<Process> run = Spawn(
        Script({"run", "--name", "job"},
               "echo started >> $0/starts; until [ -e $0/stop ]; do sleep 0.05; done; echo whole"));
    EXPECT_TRUE(Appears("starts"));
    return run;
  }

  void ExpectItRanOnceToItsEnd(Process& run) {
    files.Write("stop", "");
    const Outcome outcome = run.Wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, "whole\n");
    EXPECT_EQ(Text("starts"), "started\n");
  }

  EtcdCluster etcd;
  std::vector<Member> daemons;
};

TEST_F(Failover, WorkWatchesAndTokensOutliveAKilledLeader) {
  StartAll(2);
  StartAgent("n1");
  Output({"token", "create", "ana", "--role", "user", "--file", files.PathOf("ana.token")});
  const std::unique_ptr<Process> run = RunUntilToldToStop();
  End(0, SIGKILL);
  EXPECT_THAT(Output({"apps", "--token-file", files.PathOf("ana.token")}), HasSubstr("running"));
  ExpectItRanOnceToItsEnd(*run);
  Output({"audit", "--token-file", DirectoryOf(1) + "/admin.token"});
}

TEST_F(Failover, ARollingRestartInterruptsNothing) {
  StartAll(3);
  StartAgent("n1");
  const std::unique_ptr<Process> run = RunUntilToldToStop();
  for (const size_t i : {2, 1, 0, 1, 2}) {
    EXPECT_EQ(End(i, SIGTERM), 0);
    EXPECT_EQ(Output({"run", "--", "echo", "hello"}), "hello\n");
    Start(i);
  }
  ExpectItRanOnceToItsEnd(*run);
}

TEST_F(Failover, AStandbyNamesTheLeaderAndClientsGoThere) {
  StartAll(2);
  Client impatient({.addresses = {daemons[1].address}, .patience = absl::ZeroDuration()});
  const auto stream = impatient.OpenHeartbeatStream();
  v1::StreamHeartbeatsResponse response;
  EXPECT_TRUE(Fails(stream->Read(response), absl::StatusCode::kUnavailable,
                    "the daemon is a standby; the leader is at " + daemons[0].address));
  EXPECT_THAT(Output({"queues", "--server", daemons[1].address}), HasSubstr("default"));
}

TEST_F(Failover, AStaleQueueFileChangesNoPolicy) {
  StartAll(2);
  const std::string newer = "queues: [{name: default, weight: 7}]\n";
  WriteFileOf(0, newer);
  Output({"config", "reload"});
  End(0, SIGTERM);
  EXPECT_THAT(daemons[1].process->AwaitLog("differs from the stored"), HasSubstr("stays in force"));
  EXPECT_EQ(Output({"config", "show"}), newer);
  EXPECT_TRUE(Exits(1, {"config", "reload"}, "older than the queue file in force"));
  EXPECT_EQ(Json({"queues"})["queues"][1]["weight"], 7);
  EXPECT_THAT(Output({"config", "reload", "--file", FileOf(1)}), HasSubstr("weight 7 -> 1"));
}

TEST_F(Failover, ALeaderThatWakesFromAPauseBecomesAStandby) {
  StartAll(2);
  StartAgent("n1");
  const std::unique_ptr<Process> run = RunUntilToldToStop();
  daemons[0].process->Signal(SIGSTOP);
  const std::unique_ptr<Process> late =
      Spawn({"submit", "--room-only", "--name", "late", "--server", daemons[0].address});
  EXPECT_NE(daemons[1].process->AwaitLog("leads in term"), "");
  EXPECT_EQ(Output({"run", "--name", "next", "--", "echo", "hello"}), "hello\n");
  daemons[0].process->Signal(SIGCONT);
  EXPECT_EQ(daemons[0].process->AwaitLog("the leader is at "), daemons[1].address);
  EXPECT_EQ(late->Wait().out, "3\n");
  ExpectItRanOnceToItsEnd(*run);
}

TEST_F(Failover, AnAgentRefusesALeaderOfAnOlderTerm) {
  StartAll(1);
  StartAgent("n1");
  agents["n1"]->Signal(SIGTERM);
  agents["n1"]->Wait();
  files.Write("n1/term", absl::StrCat(std::stoull(Text("n1/term")) + 1));
  Output(Script({"submit"}, "echo ran > $0/ran"));
  agents["n1"] =
      Spawn({"agent", "--name", "n1", "--data-dir", files.PathOf("n1"), "--run-as", "root"});
  EXPECT_THAT(agents["n1"]->AwaitLog("has the later term"), HasSubstr("its orders are refused"));
  EXPECT_EQ(Text("ran"), "");
  End(0, SIGTERM);
  Start(0);
  EXPECT_TRUE(Appears("ran"));
}

TEST_F(Failover, WithoutEtcdNothingIsAcknowledgedAndServiceReturnsByItself) {
  StartAll(1);
  StartAgent("n1");
  const std::unique_ptr<Process> run = RunUntilToldToStop();
  etcd.Signal(SIGSTOP);
  std::string token = Text("home/.config/fairshare/token");
  token.pop_back();
  Client client({.addresses = {address}, .token = token, .patience = absl::ZeroDuration()});
  v1::SubmitAppRequest submit;
  submit.set_name("unsure");
  submit.add_requests();
  EXPECT_TRUE(absl::IsUnavailable(client.Call<v1::SubmitAppResponse>(submit).status()));
  EXPECT_NE(daemons[0].process->AwaitLog("cannot lead"), "");
  etcd.Signal(SIGCONT);
  ExpectItRanOnceToItsEnd(*run);
}

TEST_F(Failover, ADaemonRefusesAPrefixThatIsNotItsClusters) {
  StartAll(2);
  End(1, SIGTERM);
  const auto serve = [&](size_t daemon, const std::string& prefix) {
    return Words{"serve",         "--listen", "127.0.0.1:0", "--etcd",           etcd.urls(),
                 "--etcd-prefix", prefix,     "--data-dir",  DirectoryOf(daemon)};
  };
  EXPECT_TRUE(Exits(1, serve(1, "/typo"), "nothing is stored there"));
  const std::unique_ptr<Process> stranger = Spawn(serve(2, "/other"));
  EXPECT_THAT(stranger->AwaitLog("starting a new cluster under "), HasSubstr("/other/"));
  EXPECT_NE(stranger->AwaitLog("listening on "), "");
  EXPECT_TRUE(Exits(1, serve(1, "/other"), "not the cluster that this daemon has served"));
}

TEST_F(Failover, ABackupOfEitherStoreRestoresIntoTheOther) {
  Serve({"--config", files.Write("own.yaml", "queues: [{name: lab}]\n")});
  Output({"drive", files.Write("nodes.yaml", "nodes: [{name: n, resources: {cpu: 4}}]")});
  Output({"submit", "--room-only", "--name", "first", "--count", "6"});
  Output({"backup", files.PathOf("a.db")});
  const auto shown = [&] {
    const nlohmann::json apps = Json({"apps"})["apps"];
    return std::tuple(apps.size(), apps[0]["running"], Output({"config", "show"}));
  };
  const auto before = shown();
  daemon.reset();

  EXPECT_TRUE(Exits(1, {"serve", "--etcd", etcd.urls(), "--listen", address}, "was replaced"));
  Output({"restore", files.PathOf("a.db"), "--etcd", etcd.urls()});
  EXPECT_TRUE(
      Exits(1, {"restore", files.PathOf("a.db"), "--etcd", etcd.urls()}, "has a store already"));
  Serve({"--etcd", etcd.urls()});
  EXPECT_EQ(shown(), before);
  EXPECT_TRUE(
      Exits(1, {"restore", files.PathOf("a.db"), "--etcd", etcd.urls()}, "a daemon is using"));
  Output({"submit", "--room-only", "--name", "second"});
  Output({"backup", files.PathOf("b.db")});
  const auto after = shown();
  daemon.reset();

  Output({"restore", files.PathOf("b.db"), "--data-dir", files.PathOf("restored")});
  Serve({"--data-dir", files.PathOf("restored"), "--config", files.PathOf("own.yaml")});
  EXPECT_EQ(shown(), after);
  Output({"audit"});
}

using EtcdFlagsTest = BinaryTest;

TEST_F(EtcdFlagsTest, TlsWithAClientCertificate) {
  Output({"tls", "init", "--data-dir", files.PathOf("pki")});
  const std::string pki = files.PathOf("pki/tls/");
  const EtcdCluster etcd(1,
                         {"--cert-file=" + pki + "server.crt", "--key-file=" + pki + "server.key",
                          "--trusted-ca-file=" + pki + "ca.crt", "--client-cert-auth"});
  Words flags = {"--etcd", etcd.urls(), "--etcd-prefix", "/lab", "--etcd-ca-file", pki + "ca.crt"};
  Serve(flags);
  EXPECT_FALSE(Exists(data + "/admin.token"));
  daemon.reset();
  flags.insert(flags.end(),
               {"--etcd-cert-file", pki + "client.crt", "--etcd-key-file", pki + "client.key"});
  Serve(flags);
  EXPECT_EQ(Output({"submit", "--room-only"}), "1\n");
}

TEST_F(EtcdFlagsTest, WrongOnesAreRefused) {
  EXPECT_TRUE(Exits(2, {"serve", "--etcd", "http://192.0.2.1:2379"}, "beyond loopback"));
  EXPECT_TRUE(
      Exits(2, {"serve", "--etcd", "https://localhost:1,http://localhost:2"}, "give all as"));
  EXPECT_TRUE(Exits(2, {"serve", "--etcd", ""}, "HOST:PORT"));
  EXPECT_TRUE(Exits(2, {"serve", "--etcd-prefix", "/x"}, "need --etcd"));
  EXPECT_TRUE(Exits(2, {"serve", "--etcd", "localhost:1", "--etcd-lease", "1s"}, "from 2s"));
}

}  // namespace
}  // namespace fairshare
