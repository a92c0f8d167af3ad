#include <sqlite3.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "absl/time/clock.h"
#include "api/channel.h"
#include "base/duration.h"
#include "base/files.h"
#include "e2e/binary_test.h"
#include "grpc/health/v1/health.pb.h"
#include "server/daemon_test.h"
#include "server/model_node.h"
#include "support/dice.h"
#include "support/etcd_cluster.h"

namespace fairshare {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Durability : public BinaryTest {
 protected:
  Client Connect(absl::Duration patience = absl::ZeroDuration()) const {
    std::string token = ReadFile(data + "/admin.token").value();
    token.pop_back();
    return Client({.addresses = {address}, .token = token, .patience = patience});
  }

  void Stop(int signal) {
    daemon->Signal(signal);
    daemon->Wait();
  }

  void ServeWithWork() {
    Serve();
    Output({"drive", files.Write("nodes.yaml", "nodes: [{name: n, resources: {cpu: 4}}]")});
    Output({"submit", "--room-only", "--name", "job", "--count", "6", "--retry-key", "key"});
  }

  std::map<std::string, std::string> StoredBytes() const {
    std::map<std::string, std::string> bytes;
    for (const fs::directory_entry& file : fs::directory_iterator(data)) {
      if (file.file_size() > 0) bytes[file.path()] = ReadFile(file.path()).value();
    }
    return bytes;
  }

  void ExpectRefusalThatChangesNothing(const std::string& cause) const {
    const auto before = StoredBytes();
    EXPECT_TRUE(Exits(1, {"serve", "--listen", "127.0.0.1:0"}, cause));
    EXPECT_TRUE(before == StoredBytes());
  }

  std::string store = data + "/fairshare.db";
};

// Beats as fast as it can, and finishes half of its work each time.
void RunNode(Client client, ModelNode& node, std::mutex& starts, const std::atomic<bool>& done) {
  std::optional<v1::HeartbeatRequest> unanswered;
  while (!done) {
    std::unique_lock lock(starts);
    if (node.must_register()) {
      v1::RegisterNodesRequest request;
      *request.add_nodes() = node.NextRegistration();
      lock.unlock();
      if (client.Call<v1::RegisterNodesResponse>(request).ok()) node.OnRegistered(request.nodes(0));
      continue;
    }
    for (size_t i = (node.running().size() + 1) / 2; i > 0; --i)
      node.Finish(node.running().begin()->first);
    if (!unanswered) unanswered = node.NextHeartbeat();
    lock.unlock();
    const auto reply = client.Call<v1::HeartbeatResponse>(*unanswered);
    lock.lock();
    if (reply.ok()) node.OnReply(*std::exchange(unanswered, {}), *reply);
  }
}

// KILLS=200 makes it longer.
TEST_F(Durability, KillsUnderLoadLoseAndDoubleNothing) {
  const char* const chosen = std::getenv("KILLS");  // NOLINT(concurrency-mt-unsafe)
  const int kills = chosen != nullptr ? std::stoi(chosen) : 8;
  constexpr int kCount = 40;
  Serve();
  ModelNode::Starts starts;
  std::mutex starts_mutex;
  std::vector<ModelNode> nodes = {{"a", 64, starts}, {"b", 64, starts}};
  std::atomic<bool> submitting = true;
  std::atomic<bool> done = false;
  std::vector<std::thread> threads;
  threads.reserve(nodes.size());
  for (ModelNode& node : nodes)
    threads.emplace_back(RunNode, Connect(absl::Seconds(5)), std::ref(node), std::ref(starts_mutex),
                         std::cref(done));
  std::vector<uint64_t> acknowledged;
  std::thread submitter([&, client = Connect(absl::Minutes(1))]() mutable {
    while (submitting) {
      const std::string job =
          absl::StrCat("name: 'job' retry_key: '", acknowledged.size(),
                       "' requests {count: ", kCount, " resources {key: 'cpu' value: 1}}");
      acknowledged.push_back(RPC_AS(client, SubmitApp, job).value().app().id());
    }
  });

  Dice dice(1);
  for (int kill = 0; kill < kills; ++kill) {
    absl::SleepFor(absl::Milliseconds(dice.Between(100, 200)));
    Stop(SIGKILL);
    Serve();
  }
  submitting = false;
  submitter.join();
  Client client = Connect(absl::Seconds(5));
  while (RPC_AS(client, GetCluster, "").value().live_apps() > 0)
    absl::SleepFor(absl::Milliseconds(50));
  done = true;
  for (std::thread& thread : threads) thread.join();

  const auto apps = client.List<v1::ListAppsResponse>(v1::ListAppsRequest()).value().apps();
  ASSERT_EQ(apps.size(), acknowledged.size());
  for (int i = 0; i < apps.size(); ++i) {
    ASSERT_EQ(apps[i].id(), acknowledged[i]);
    ASSERT_EQ(apps[i].finished(), kCount);
  }
  EXPECT_EQ(starts.size(), acknowledged.size() * kCount) << "work was lost and run again";
  ExpectNoAttemptRanTwice(starts);
  EXPECT_TRUE(RPC_AS(client, Audit, "").value().ok());
  std::cout << kills << " kills, " << apps.size() << " apps, " << starts.size() << " allocations\n";
}

TEST_F(Durability, ARestartKeepsWorkAndRetryKeys) {
  ServeWithWork();
  const std::string before = Output({"allocations", "job", "-o", "json"});
  Stop(SIGKILL);
  Serve();
  EXPECT_EQ(Output({"allocations", "job", "-o", "json"}), before);
  EXPECT_EQ(
      Output({"submit", "--room-only", "--name", "job", "--count", "6", "--retry-key", "key"}),
      "1\n");
  EXPECT_TRUE(
      Exits(1, {"submit", "--room-only", "--name", "job", "--count", "7", "--retry-key", "key"},
            "different app"));
  EXPECT_EQ(Output({"submit", "--room-only"}), "2\n");
}

TEST_F(Durability, ABackupRestoresAsTheDocsSay) {
  ServeWithWork();
  const std::string token = files.PathOf("ana.token");
  Output({"token", "create", "ana", "--file", token});
  const std::string before = Output({"allocations", "job", "-o", "json"});
  const std::string backup = files.PathOf("monday.db");
  Client client = Connect();
  ASSERT_TRUE(IsOk(RPC_AS(client, SubmitApp,
                          "name: 'over' requests {resources {key: 'cpu' value: 9} command "
                          "{arguments: 'x' environment {key: 'K' value: 'erased-secret'}}}")));
  Output({"cancel", "over"});
  Output({"backup", backup});
  EXPECT_THAT(ReadFile(backup).value(), testing::Not(HasSubstr("erased-secret")));
  EXPECT_TRUE(Exits(1, {"backup", backup}, "already exists"));
  for (const std::string& path :
       {backup, token, store, store + "-wal", data + "/admin.token", data}) {
    EXPECT_EQ(fs::status(path).permissions() & ~fs::perms::owner_all, fs::perms::none) << path;
  }
  Output({"cancel", "job"});
  Stop(SIGTERM);

  fs::create_directory(files.PathOf("restored"));
  fs::copy(backup, files.PathOf("restored/fairshare.db"));
  Serve({"--data-dir", files.PathOf("restored")});
  EXPECT_EQ(Output({"allocations", "1", "-o", "json", "--token-file", token}), before);
  Output({"audit"});
}

TEST_F(Durability, TheStoreOfFormatFourOpensWhole) {
  fs::create_directories(data);
  fs::copy(SOURCE_DIR "/tests/store/fixtures/format-4.db", store);
  Serve({"--config", SOURCE_DIR "/tests/store/fixtures/queues.yaml"});
  EXPECT_THAT(Output({"queues"}), testing::ContainsRegex("default .* -6[0-9]\\.[0-9] cpu-h"));
  EXPECT_THAT(Output({"users"}), testing::ContainsRegex("ben .*\\+6[0-9]\\.[0-9] cpu-h"));
  Client client = Connect();
  EXPECT_TRUE(RPC_AS(client, GetApp, "name: 'ben/urgent'").value().app().promoted());
  EXPECT_THAT(Output({"explain", "ben/report"}), testing::HasSubstr("(urgent) to succeed"));
  EXPECT_THAT(Output({"booking", "list"}), testing::HasSubstr("repairs"));
  EXPECT_THAT(Output({"describe", "node", "n1"}), testing::HasSubstr("gpu:H100"));
  EXPECT_THAT(Output({"history"}), testing::HasSubstr("126"));
  EXPECT_THAT(Output({"events"}), testing::HasSubstr("(broken) of ana"));

  Output({"audit"});
}

TEST_F(Durability, TheStoreOfFormatThreeOpensWhole) {
  const EtcdCluster etcd;
  fs::copy(SOURCE_DIR "/tests/store/fixtures/format-3.db", files.PathOf("backup.db"));
  Output({"restore", files.PathOf("backup.db"), "--etcd", etcd.urls()});
  Serve({"--etcd", etcd.urls()});
  EXPECT_EQ(Output({"config", "show"}),
            ReadFile(SOURCE_DIR "/tests/store/fixtures/queues.yaml").value());
  EXPECT_THAT(Output({"allocations", "heavy"}),
              HasSubstr("devices x,y ports 9000,9001 volumes data"));
  Output({"audit"});
}

TEST_F(Durability, TheStoreOfFormatTwoOpensWhole) {
  fs::create_directories(data);
  fs::copy(SOURCE_DIR "/tests/store/fixtures/format-2.db", store);
  Serve({"--config", SOURCE_DIR "/tests/store/fixtures/queues.yaml"});
  EXPECT_THAT(Output({"allocations", "heavy"}),
              testing::HasSubstr("devices x,y ports 9000,9001 volumes data"));
  EXPECT_THAT(Output({"allocations", "gang"}), testing::HasSubstr("as its node drains"));
  EXPECT_THAT(Output({"nodes"}), testing::ContainsRegex("cpu=1 reserved for root.lab\n.*repair"));
  Client client = Connect();
  const v1::GetAppResponse array = RPC_AS(client, GetApp, "name: 'array'").value();
  const v1::Request& request = array.requests(0).request();
  EXPECT_THAT(request.indexes(), testing::ElementsAre(3, 4, 5, 6, 7));
  EXPECT_EQ(std::tuple(request.max_parallel(), request.retries(), request.command().output()),
            std::tuple(1, 2, "o-%i"));
  EXPECT_EQ(std::tuple(array.app().pending(), array.app().cancelled(), array.app().from_admin()),
            std::tuple(3, 1, true));
  Output({"cancel", "array", "--index", "6"});
  EXPECT_EQ(RPC_AS(client, GetApp, "name: 'array'").value().app().cancelled(), 1);
  Output({"audit"});
}

TEST_F(Durability, TheStoreOfFormatOneOpensWhole) {
  fs::create_directories(data);
  fs::copy(SOURCE_DIR "/tests/store/fixtures/format-1.db", store);
  Serve({"--config", SOURCE_DIR "/tests/store/fixtures/queues.yaml"});
  Client client = Connect();
  const auto apps = RPC_AS(client, ListApps, "").value().apps();
  ASSERT_EQ(apps.size(), 5);
  const auto summary = [&](int i) {
    const v1::App& app = apps[i];
    return absl::StrCat(app.name(), " ", app.user(), " ", app.queue(), " ",
                        v1::AppState_Name(app.state()), " ", app.running(), "/", app.pending(), "/",
                        app.finished(), "/", app.failed());
  };
  EXPECT_EQ(summary(0), "failed admin root.default APP_STATE_FAILED 0/0/1/1");
  EXPECT_EQ(summary(1), "train ana root.lab.vision APP_STATE_RUNNING 2/3/0/0");
  EXPECT_EQ(summary(2), "pool admin root.default APP_STATE_RUNNING 1/0/0/0");
  EXPECT_EQ(summary(3), "stopping admin root.default APP_STATE_CANCELLED 1/0/0/0");
  EXPECT_EQ(summary(4), "lost admin root.default APP_STATE_PENDING 0/1/0/0");
  EXPECT_THAT(apps[1].groups(), testing::ElementsAre("ml"));
  EXPECT_EQ(apps[2].epoch(), 2);
  EXPECT_EQ(RPC_AS(client, ListAllocations, "app_id: 1").value().allocations(1).exit_code(), 3);
  EXPECT_EQ(RPC_AS(client, ReadAppEvents, "app_id: 4").value().events(1).type(),
            v1::APP_EVENT_TYPE_NOTICE);
  EXPECT_EQ(
      RPC_AS(client, GetApp, "app_id: 2").value().requests(0).request().command().arguments(0),
      "python");
  EXPECT_EQ(RPC_AS(client, ListNodes, "").value().nodes(0).capacity().at("scratch"), 1e9);
  EXPECT_THAT(Output({"token", "list"}), testing::ContainsRegex("ana +user +revoked"));
  const std::string retry =
      "name: 'pool' retry_key: 'pool-key' lease_seconds: 3600 requests {keep: 1 resources {key: "
      "'cpu' value: 0.5} selector {key: 'rack' value {values: 'a'}}}";
  EXPECT_EQ(RPC_AS(client, SubmitApp, retry).value().app().id(), 3);
  ASSERT_TRUE(IsOk(
      RPC_AS(client, RegisterNodes,
             "nodes {name: 'b' capacity {key: 'cpu' value: 1} labels {key: 'rack' value: 'b'}}")));
  const v1::Allocation rerun = RPC_AS(client, Heartbeat, "node: 'b'").value().start(0).allocation();
  EXPECT_EQ(rerun.id(), 8);
  EXPECT_EQ(rerun.attempt(), 2);
  Output({"audit"});
}

TEST_F(Durability, ASecondDaemonStopsAtTheLock) {
  Serve();
  EXPECT_TRUE(Exits(1, {"serve", "--listen", "127.0.0.1:0"}, "another daemon holds the lock"));
  Output({"apps"});
}

TEST_F(Durability, ADamagedOrNewerStoreIsRefusedAndLeftAlone) {
  ServeWithWork();
  Stop(SIGTERM);
  const std::string good = ReadFile(store).value();
  std::string flipped = good;
  flipped[good.rfind("job")] = 'J';
  for (const std::string& damaged :
       {flipped, good.substr(0, good.size() / 2), std::string(4096, 'x'), std::string()}) {
    ASSERT_TRUE(IsOk(WritePrivateFile(store, damaged)));
    ExpectRefusalThatChangesNothing("damaged");
  }
  fs::remove(store);
  ExpectRefusalThatChangesNothing("is missing");

  ASSERT_TRUE(IsOk(WritePrivateFile(store, good)));
  sqlite3* database = nullptr;
  sqlite3_open(store.c_str(), &database);
  sqlite3_exec(database, "PRAGMA user_version = 99", nullptr, nullptr, nullptr);
  sqlite3_close(database);
  ExpectRefusalThatChangesNothing("format version 99");
}

TEST_F(Durability, ADamagedLogIsNotTakenForAShorterOne) {
  ServeWithWork();
  Stop(SIGKILL);
  std::string log = ReadFile(store + "-wal").value();
  log[log.size() / 2] ^= 1;
  ASSERT_TRUE(IsOk(WritePrivateFile(store + "-wal", log)));
  ExpectRefusalThatChangesNothing("was acknowledged");
}

TEST_F(Durability, AFullDiskAcknowledgesNothingAndServiceReturnsByItself) {
  ServeWithWork();
  const auto limit_files_to = [&](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    ASSERT_EQ(prlimit(daemon->id(), RLIMIT_FSIZE, &limit, nullptr), 0);
  };
  Client client = Connect();
  const auto health = [&] {
    grpc::ClientContext context;
    grpc::health::v1::HealthCheckResponse response;
    EXPECT_TRUE(IsOk(CallOnce(Connect().channel(), context, "/grpc.health.v1.Health/Check",
                              grpc::health::v1::HealthCheckRequest(), response)));
    return response.status();
  };
  limit_files_to(1);
  EXPECT_TRUE(Fails(RPC_AS(client, CancelApp, "app_id: 1"), absl::StatusCode::kUnavailable,
                    "cannot write to its store"));
  ASSERT_NE(daemon->AwaitLog("the store has failed"), "");
  EXPECT_EQ(health(), grpc::health::v1::HealthCheckResponse::NOT_SERVING);
  limit_files_to(RLIM_INFINITY);
  ASSERT_NE(daemon->AwaitLog("the store works"), "");
  EXPECT_EQ(health(), grpc::health::v1::HealthCheckResponse::SERVING);
  EXPECT_EQ(RPC_AS(client, GetApp, "app_id: 1").value().app().running(), 4);
}

TEST_F(Durability, SettingTheClockExpiresNoNodeAndNoLease) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizers must be the first library that is loaded";
#endif
  daemon = std::make_unique<Process>(Words{BINARY, "serve", "--listen", "127.0.0.1:0"},
                                     Words{"HOME=" + files.PathOf("home"), "LD_PRELOAD=" SET_CLOCK,
                                           "CLOCK_OFFSET_FILE=" + files.Write("clock", "0")});
  address = daemon->AwaitLog("listening on ");
  Client client = Connect();
  ASSERT_TRUE(
      IsOk(RPC_AS(client, RegisterNodes, "nodes {name: 'n' capacity {key: 'cpu' value: 1}}")));
  ASSERT_TRUE(
      IsOk(RPC_AS(client, SubmitApp, "name: 'open' lease_seconds: 600 requests {keep: 1}")));
  int tokens = 0;
  const auto days_ahead = [&] {
    const std::string token = absl::StrCat("name: 't", ++tokens, "' role: ROLE_USER");
    const double created = RPC_AS(client, CreateToken, token).value().token().created();
    return std::lround((created - UnixSeconds(absl::Now())) / 86'400);
  };
  for (const int days : {2, -2}) {
    fs::rename(files.Write("next", absl::StrCat(days * 86'400)), files.PathOf("clock"));
    // Abseil looks at the system's clock only every few seconds.
    while (days_ahead() != days) {
      ASSERT_LT(tokens, 500);
      absl::SleepFor(absl::Milliseconds(50));
    }
    EXPECT_EQ(RPC_AS(client, GetApp, "app_id: 1").value().app().running(), 1);
    EXPECT_EQ(RPC_AS(client, ListNodes, "").value().nodes(0).state(), v1::NODE_STATE_READY);
  }
}

TEST_F(Durability, AllNodesComingBackAtOnceKeepTheirWork) {
  constexpr int kNodes = 200;
  Serve();
  const auto node = [](int number) {
    return absl::StrCat("nodes {name: 'n-", number, "' capacity {key: 'cpu' value: 1}} ");
  };
  Client client = Connect();
  for (int i = 1; i <= kNodes; ++i) ASSERT_TRUE(IsOk(RPC_AS(client, RegisterNodes, node(i))));
  Output({"submit", "--room-only", "--name", "job", "--count", "200"});
  Stop(SIGKILL);
  std::atomic<int> rejoined = 0;
  {
    std::vector<std::jthread> nodes;
    for (int i = 1; i <= kNodes; ++i) {
      nodes.emplace_back([&, i, client = Connect(absl::Minutes(1))]() mutable {
        rejoined += RPC_AS(client, RegisterNodes, node(i)).ok() ? 1 : 0;
      });
    }
    Serve();
  }
  EXPECT_EQ(rejoined, kNodes);
  client = Connect();
  const v1::ListAllocationsResponse all = RPC_AS(client, ListAllocations, "app_id: 1").value();
  EXPECT_EQ(all.allocations_size(), kNodes);
  EXPECT_EQ(RPC_AS(client, GetApp, "app_id: 1").value().app().running(), kNodes);
}

TEST_F(Durability, APausedDaemonLosesNoNode) {
  Serve({"--node-unreachable-after", "1s", "--node-lost-after", "1s"});
  Client client = Connect();
  ASSERT_TRUE(
      IsOk(RPC_AS(client, RegisterNodes, "nodes {name: 'n' capacity {key: 'cpu' value: 1}}")));
  daemon->Signal(SIGSTOP);
  absl::SleepFor(absl::Milliseconds(1500));
  daemon->Signal(SIGCONT);
  EXPECT_FALSE(RPC_AS(client, Heartbeat, "node: 'n'").value().resync());
  EXPECT_THAT(daemon->AwaitLog("did not run"), HasSubstr("full time again"));
}

}  // namespace
}  // namespace fairshare
