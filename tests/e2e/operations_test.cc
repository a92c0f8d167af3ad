// An operator's commands do what was meant, and lose nothing.
#include "e2e/cluster_test.h"

namespace fairshare {
namespace {

using Operations = ClusterTest;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST_F(Operations, SubmitNeedsACommandOrRoomOnly) {
  Serve();
  EXPECT_TRUE(Exits(2, {"submit", "-r", "gpu=1"}, "--room-only"));
  EXPECT_TRUE(Exits(2, {"submit", "--room-only", "--", "true"}, "takes no command"));
  EXPECT_TRUE(Json({"apps"})["apps"].empty());
}

TEST_F(Operations, CancelGoesOnPastAnAppThatIsNotThere) {
  Serve();
  for (int i = 0; i < 2; ++i) Output({"submit", "--room-only"});
  EXPECT_TRUE(Exits(1, {"cancel", "1", "99", "2"}, "no app 99"));
  for (const char* const id : {"1", "2"}) EXPECT_EQ(AppNamed(id)["state"], "APP_STATE_CANCELLED");
}

TEST_F(Operations, ASelectorCanExcludeLabelsAndNameNodes) {
  ServeQueues();
  StartAgent("h", {"--labels", "model=H100"});
  StartAgent("a", {"--labels", "model=A100"});
  const auto node_for = [&](const std::string& selector) {
    return Output({"run", "--selector", selector, "--", "printenv", "FAIRSHARE_NODE"});
  };
  for (const char* const selector :
       {"model!=H100", "model != H100", "node=a", "node!=h", "model==A100"})
    EXPECT_EQ(node_for(selector), "a\n") << selector;
  EXPECT_TRUE(Exits(2, {"run", "--selector", "memory>=8", "--", "true"}, "only with = and !="));
}

TEST_F(Operations, AQueueThatDrainsKeepsItsCapsThroughRestarts) {
  const std::string without = "queues: [{name: default}]";
  ServeQueues(
      "{resources: {seat: count}, queues: [{name: default}, {name: team, max: {cpu: 2, seat: 1}, "
      "queues: [{name: old}]}, {name: next, max: {cpu: 3}}]}");
  for (const char* const queue : {"team.old", "next"})
    Output({"submit", "--room-only", "-q", queue, "-c", "9"});
  files.Write("queues.yaml", "queues: [{name: default}, {name: next, max: {cpu: 3}}]");
  Output({"config", "reload"});
  for (int restart = 0; restart < 3; ++restart) {
    daemon.reset();
    ServeQueues(without + std::string(restart, '\n'));
  }
  Output({"drive", files.Write("nodes.yaml", "nodes: [{name: n, resources: {cpu: 20}}]")});
  EXPECT_EQ(AppNamed("1")["running"], 2);
  EXPECT_EQ(AppNamed("2")["running"], 3);
}

TEST_F(Operations, ALongErrorOfAReloadArrives) {
  ServeQueues();
  std::string queues = "queues:\n";
  for (int i = 0; i < 200; ++i)
    absl::StrAppend(&queues, "  - {name: q", i, ", größe_der_warteschlange_", i, ": 1}\n");
  files.Write("queues.yaml", queues);
  const Outcome outcome = Run({"config", "reload"});
  EXPECT_THAT(outcome.err, HasSubstr("queues.yaml:2:"));
  EXPECT_THAT(outcome.err, ContainsRegex("and 1[0-9][0-9] more lines"));
}

TEST_F(Operations, AClientNoticesALinkThatHasGoneDead) {
  Serve();
  Output({"submit", "--room-only"});
  const auto run = Spawn({"run", "--", "true"});
  ASSERT_NE(run->AwaitLog("waits: "), "");
  daemon->Signal(SIGSTOP);
  EXPECT_NE(run->AwaitLog("waiting for the daemon"), "");
  daemon->Signal(SIGCONT);
  Output({"cancel", "2"});
  EXPECT_THAT(run->Wait().err, HasSubstr("was cancelled"));
}

TEST_F(Operations, ARenewedCertificateNeedsNoRestart) {
  Output({"tls", "init", "--hosts", "old.example.org"});
  daemon = Spawn({"serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"});
  const std::string page = daemon->AwaitLog("the status page is at https://");
  address = daemon->AwaitLog("listening on ");
  Output({"tls", "init", "--renew", "--hosts", "new.example.org"});
  for (const std::string& server : {address, page.substr(0, page.find('/'))}) {
    EXPECT_TRUE(Eventually([&] {
      const std::string line =
          "openssl s_client -connect $0 -alpn h2,http/1.1 </dev/null | openssl x509 -text";
      return absl::StrContains(Process({"sh", "-c", line, server}).Wait().out,
                               "DNS:new.example.org");
    })) << server;
  }
}

TEST_F(Operations, AReportNeverOverwritesWhatIsBeingRead) {
  const std::string text = "nodes: [{name: n, resources: {cpu: 1}}]";
  work.Write("s.yaml", text);
  EXPECT_TRUE(Exits(2, {"simulate", "s.yaml", "--report", "./s.yaml"}, "would overwrite s.yaml"));
  EXPECT_EQ(ReadFile("s.yaml").value(), text);
}

TEST_F(Operations, AHugeListIsRefusedBeforeItIsParsed) {
  Serve();
  const auto list_of = [&](int count) {
    std::string text = "queues: [";
    for (int i = 0; i < count; ++i) text += "1,";
    return text + "1]";
  };
  EXPECT_TRUE(Exits(1, {"config", "check", files.Write("huge.yaml", list_of(2'000'000))},
                    "limit of 2000000 values"));
  Output({"token", "create", "viewer", "--role", "read-only", "--file", files.PathOf("viewer")});
  const std::string padded =
      files.Write("padded.yaml", "queues: [{name: default}]\n#" + std::string(1 << 20, ' '));
  EXPECT_TRUE(Exits(1, {"config", "plan", padded, "--token-file", files.PathOf("viewer")},
                    "only an admin"));
  Output({"config", "plan", padded});
}

}  // namespace
}  // namespace fairshare
