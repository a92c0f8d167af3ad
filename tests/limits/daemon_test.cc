#include "server/daemon_test.h"

#include <grpcpp/test/server_context_test_spouse.h>
#include <spdlog/spdlog.h>

#include "absl/time/clock.h"
#include "agent/log_reader.h"
#include "agent/supervisor/protocol.h"
#include "agent/workplace.h"
#include "api/specs.h"
#include "limits/trial.h"
#include "server/inbox.h"
#include "server/log_relay.h"
#include "server/meters.h"
#include "store/journal.h"
#include "store/sqlite_store.h"
#include "store/whole_history.h"

namespace fairshare::trials {
namespace {

struct Quiet {
  Quiet() { spdlog::set_level(spdlog::level::off); }
};

class OwnDaemon : Quiet, public DaemonTest {
 public:
  using DaemonTest::AddNode;
  using DaemonTest::client;

 private:
  void TestBody() override {}
};

v1::RegisterNodesRequest Joining(int64_t nodes) {
  v1::RegisterNodesRequest request;
  for (const std::string& name : Names(nodes))
    ToProto(NodeSpec{.name = name, .capacity = {{"cpu", 1}}}, *request.add_nodes());
  return request;
}

absl::Status RegisterInOneMessage(int64_t nodes) {
  OwnDaemon daemon;
  const v1::RegisterNodesRequest request = Joining(nodes);
  return AtOnce([&] { return daemon.client().Call<v1::RegisterNodesResponse>(request).status(); });
}

absl::Status BeatInOneMessage(int64_t beats) {
  OwnDaemon daemon;
  daemon.AddNode("n", 1);
  v1::StreamHeartbeatsRequest request;
  for (int64_t i = 0; i < beats; ++i) request.add_heartbeats()->set_node("n");
  const std::unique_ptr<HeartbeatStream> stream = daemon.client().OpenHeartbeatStream();
  return AtOnce([&] {
    stream->Write(request);
    v1::StreamHeartbeatsResponse response;
    return stream->Read(response);
  });
}

absl::Status SendBytes(int64_t bytes) {
  OwnDaemon daemon;
  v1::ListAppsRequest request;
  // The field's tag and length take five.
  request.set_name(std::string(bytes - 5, 'x'));
  return AtOnce([&] { return daemon.client().Call<v1::ListAppsResponse>(request).status(); });
}

absl::Status ListInOnePage(int size) {
  OwnDaemon daemon;
  RETURN_IF_ERROR(daemon.client().Call<v1::RegisterNodesResponse>(Joining(size)).status());
  v1::ListNodesRequest request;
  request.set_page_size(size);
  ASSIGN_OR_RETURN(const auto page, daemon.client().Call<v1::ListNodesResponse>(request));
  return page.next_page_token().empty() ? absl::OkStatus()
                                        : Exhausted("the page ends at ", page.nodes_size());
}

absl::Status CallOnOneConnection(int64_t calls) {
  OwnDaemon daemon;
  ClientOptions options = daemon.client().options();
  options.timeout = absl::Seconds(5);
  Client client(options);
  std::vector<std::unique_ptr<HeartbeatStream>> streams(calls - 1);
  for (auto& stream : streams) stream = client.OpenHeartbeatStream();
  const absl::Status status = RPC_AS(client, GetCluster, "").status();
  streams.pop_back();
  RETURN_IF_ERROR(RPC_AS(client, GetCluster, "").status());
  return status.ok() ? status : Exhausted("it waited for another to end");
}

v1::CreateTokenRequest TokenFor(const std::string& name, v1::Role role) {
  v1::CreateTokenRequest request;
  request.set_name(name);
  request.set_role(role);
  return request;
}

absl::Status Create(TokenTable& tokens, const v1::CreateTokenRequest& request) {
  return AtOnce([&] { return tokens.Create(request, absl::Now()).status(); });
}

auto TokenWithNames(v1::Role role) {
  return [=](int64_t count) {
    v1::CreateTokenRequest request = TokenFor("t", role);
    for (const std::string& name : Names(count))
      *(role == v1::ROLE_NODE ? request.add_nodes() : request.add_groups()) = name;
    TokenTable tokens;
    return Create(tokens, request);
  };
}

absl::Status CreateTokens(int64_t count) {
  TokenTable tokens;
  for (const std::string& name : Names(count))
    RETURN_IF_ERROR(Create(tokens, TokenFor(name, v1::ROLE_USER)));
  return absl::OkStatus();
}

// The gate alone, as a call with an admin's token reaches it.
struct Doorway {
  explicit Doorway(double rate) : gate(tokens, rate, meters) {
    const auto made = tokens.Create(TokenFor("t", v1::ROLE_ADMIN), absl::Now());
    sender.AddClientMetadata("authorization", "Bearer " + made.value().secret());
  }

  Meters meters;
  TokenTable tokens;
  Gate gate;
  grpc::ServerContext context;
  grpc::testing::ServerContextTestSpouse sender{&context};
};

absl::Status OpenStreams(Access access, int64_t streams) {
  Doorway door(/*rate=*/1e9);
  std::vector<StreamPass> open(streams);
  for (StreamPass& pass : open) {
    ASSIGN_OR_RETURN(pass, door.gate.AdmitStream(door.context, access));
  }
  return absl::OkStatus();
}

// All but the last are charged in one go, since the allowance grows again meanwhile.
absl::Status CallForSeconds(int64_t seconds) {
  const double rate = DaemonOptions().calls_per_second;
  Doorway door(rate);
  for (const double cost : {rate * static_cast<double>(seconds) - 1, 1.0})
    RETURN_IF_ERROR(door.gate.Admit(door.context, Access::kQuery, cost).status());
  return absl::OkStatus();
}

struct Unserved : Task {
  void Send() override {}
  void Fail(const absl::Status& status) override { failure = status; }
  absl::Status failure;
};

absl::Status QueueCalls(Lane lane, int64_t calls) {
  Inbox inbox;
  const auto task = std::make_shared<Unserved>();
  for (int64_t i = 0; i < calls; ++i) inbox.Post(lane, task);
  return task->failure;
}

absl::Status AwaitOutput(int64_t users, int64_t calls) {
  LogRelay relay;
  Node node;
  for (int64_t i = 0; i < calls; ++i) {
    RETURN_IF_ERROR(relay.Ask(node, absl::StrCat("user", i % users), {}, nullptr, absl::Now()));
  }
  return absl::OkStatus();
}

absl::Status ReadOutputInOnePiece(int64_t bytes) {
  const ScratchDirectory files;
  ASSIGN_OR_RETURN(const auto workplace, Workplace::Open(files.PathOf("agent"), 1 << 20));
  RETURN_IF_ERROR(workplace->Add(1));
  RETURN_IF_ERROR(
      WritePrivateFile(absl::StrCat(workplace->DirectoryOf(1), "/", supervisor::kStdoutFile),
                       std::string(bytes, 'x')));
  v1::LogQuery query;
  query.set_allocation_id(1);
  const v1::Logs logs = ReadLogs(workplace->DirectoryOf(1), query).value();
  return logs.more() ? Exhausted("the piece ends at ", logs.standard_output().data().size())
                     : absl::OkStatus();
}

absl::Status KeepUsageForDays(int64_t days) {
  const ScratchDirectory files;
  ASSIGN_OR_RETURN(const auto store, CreateSqliteStore(files.PathOf("db")));
  Journal journal(*store);
  absl::Status first = NotFound("it is forgotten");
  const auto look = [&](const RecordKey& key, absl::string_view /*value*/) {
    if (key.id == 0) first = absl::OkStatus();
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(journal.Load(look));
  for (const int64_t day : {int64_t{0}, days}) {
    std::string records;
    AppendPut(records, {RecordKind::kUsage, static_cast<uint64_t>(day)}, v1::UsageRecord());
    RETURN_IF_ERROR(journal.Append(records));
    const absl::Time now = absl::FromUnixSeconds(1'800'000'000) + absl::Hours(24 * day);
    RETURN_IF_ERROR(journal.Compact(now, {now - absl::Hours(24 * 90)}));
  }
  RETURN_IF_ERROR(VisitHistory(journal, look));
  return first;
}

std::vector<Bound> DaemonBounds() {
  return {
      {"NodesInAMessage", 10'000, "limit of 10000 nodes", RegisterInOneMessage},
      {"HeartbeatsInAMessage", 10'000, "limit of 10000 heartbeats", BeatInOneMessage},
      {"MessageBytes", 16 << 20, "16777216", SendBytes},
      {"Page", 1000, "ends at 1000", ListInOnePage},
      {"NodesOfAToken", 1024, "limit of 1024 node names", TokenWithNames(v1::ROLE_NODE)},
      {"GroupsOfAToken", 256, "limit of 256 groups", TokenWithNames(v1::ROLE_USER)},
      {"Streams", 1024, "limit of 1024 streams", std::bind_front(OpenStreams, Access::kQuery)},
      {"SecondsOfCallsSavedUp", 2, "limit of 2000 calls a second", CallForSeconds},
      {"WaitingCalls", 16'384, "limit of 16384 calls", std::bind_front(QueueCalls, Lane::kClients)},
      {"WaitingCallsOfNodes", 16'384, "limit of 16384 calls",
       std::bind_front(QueueCalls, Lane::kNodes)},
      {"CallsForOutput", 1024, "limit of 1024 calls", std::bind_front(AwaitOutput, 8)},
      {"CallsForOutputOfOneUser", 256, "one user of 256 calls", std::bind_front(AwaitOutput, 1)},
      {"BytesOfOutput", 256 << 10, "ends at 262144", ReadOutputInOnePiece},
      {"DaysOfUsage", 90, "forgotten", KeepUsageForDays},
      {"StreamsOfNodes", 500'000, "limit of 500000 streams",
       std::bind_front(OpenStreams, Access::kNodes), kLarge},
      {"CallsOnAConnection", 16'384, "it waited", CallOnOneConnection, kLarge},
      {"Tokens", 600'000, "600000 valid tokens, which is the limit", CreateTokens, kLarge}};
}

INSTANTIATE_TEST_SUITE_P(Daemon, Limit, testing::ValuesIn(Chosen(DaemonBounds())), NameOf);

}  // namespace
}  // namespace fairshare::trials
