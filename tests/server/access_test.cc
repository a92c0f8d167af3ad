#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <set>

#include "auth/token_table.h"
#include "fairshare/v1/app_service.grpc.pb.h"
#include "fairshare/v1/event_service.pb.h"
#include "grpc/reflection/v1alpha/reflection.grpc.pb.h"
#include "server/daemon_test.h"
#include "server/gate.h"
#include "server/meters.h"

namespace fairshare {
namespace {

using enum absl::StatusCode;
using testing::HasSubstr;
using testing::Not;

// Makes any kind of call with one message, and returns how it ended.
grpc::StatusCode CallWith(const Client& client, const std::string& method,
                          const std::string& request = "") {
  grpc::ClientContext context;
  client.Prepare(context);
  grpc::CompletionQueue queue;
  const auto call = grpc::GenericStub(client.channel()).PrepareCall(&context, "/" + method, &queue);
  const auto completes = [&] {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  };
  call->StartCall(&queue);
  completes();
  const grpc::Slice bytes(request);
  grpc::ByteBuffer message(&bytes, 1);
  call->WriteLast(message, {}, &queue);
  completes();
  do {
    call->Read(&message, &queue);
  } while (completes());
  grpc::Status status;
  call->Finish(&status, &queue);
  completes();
  return status.error_code();
}

class Callers : public DaemonTest {
 protected:
  Client Holder(const std::string& token) {
    return ClientWith(RPC(CreateToken, token).value().secret());
  }

  std::vector<std::string> AllMethods() {
    namespace reflection = grpc::reflection::v1alpha;
    grpc::ClientContext context;
    client().Prepare(context);
    const auto stream =
        reflection::ServerReflection::NewStub(client().channel())->ServerReflectionInfo(&context);
    stream->WriteLast(FromText<reflection::ServerReflectionRequest>("list_services: ''"), {});
    reflection::ServerReflectionResponse reply;
    EXPECT_TRUE(stream->Read(&reply));
    EXPECT_TRUE(stream->Finish().ok());
    std::vector<std::string> methods;
    for (const auto& listed : reply.list_services_response().service()) {
      const auto& service =
          *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(listed.name());
      for (int i = 0; i < service.method_count(); ++i)
        methods.push_back(absl::StrCat(listed.name(), "/", service.method(i)->name()));
    }
    return methods;
  }
};

TEST_F(Callers, EveryRpcLetsInOnlyItsRoles) {
  // Admin, User, Node, Read-only, Service.
  const std::map<std::string, std::string> table = {
      {"fairshare.v1.NodeService/RegisterNodes", "AN"},
      {"fairshare.v1.NodeService/Heartbeat", "AN"},
      {"fairshare.v1.NodeService/StreamHeartbeats", "AN"},
      {"fairshare.v1.NodeService/UnregisterNode", "AN"},
      {"fairshare.v1.NodeService/Vouch", "AN"},
      {"fairshare.v1.AppService/RequeueApp", "AUS"},
      {"fairshare.v1.QueryService/GetCaller", "AURS"},
      {"fairshare.v1.QueryService/ListBookings", "AURS"},
      {"fairshare.v1.AdminService/AddBooking", "A"},
      {"fairshare.v1.AdminService/RemoveBooking", "A"},
      {"fairshare.v1.UsageService/ReportUsage", "AURS"},
      {"fairshare.v1.UsageService/ListHistory", "AURS"},
      {"fairshare.v1.TunnelService/Connect", "AUS"},
      {"fairshare.v1.TunnelService/Answer", "AN"},
      {"fairshare.v1.TunnelService/Gather", ""},
      {"fairshare.v1.AppService/SubmitApp", "AUS"},
      {"fairshare.v1.AppService/UpdateApp", "AUS"},
      {"fairshare.v1.AppService/AttachApp", "AUS"},
      {"fairshare.v1.AppService/CloseApp", "AUS"},
      {"fairshare.v1.AppService/CancelApp", "AUS"},
      {"fairshare.v1.AppService/ReadAppEvents", "AURS"},
      {"fairshare.v1.AppService/WatchAppEvents", "AURS"},
      {"fairshare.v1.QueryService/GetCluster", "AURS"},
      {"fairshare.v1.QueryService/ListQueues", "AURS"},
      {"fairshare.v1.QueryService/GetApp", "AURS"},
      {"fairshare.v1.QueryService/ListApps", "AURS"},
      {"fairshare.v1.QueryService/ListAllocations", "AURS"},
      {"fairshare.v1.QueryService/ListNodes", "AURS"},
      {"fairshare.v1.QueryService/Audit", "AR"},
      {"fairshare.v1.AdminService/CreateToken", "A"},
      {"fairshare.v1.AdminService/ReloadConfig", "A"},
      {"fairshare.v1.AppService/MoveApp", "AUS"},
      {"fairshare.v1.AppService/CancelIndexes", "AUS"},
      {"fairshare.v1.AppService/ReadLogs", "AUS"},
      {"fairshare.v1.QueryService/ListUsers", "AURS"},
      {"fairshare.v1.QueryService/ExplainApp", "AURS"},
      {"fairshare.v1.UsageService/ReadUsage", "AURS"},
      {"fairshare.v1.PlanService/PlanConfig", "AR"},
      {"fairshare.v1.EventService/ListEvents", "AURS"},
      {"fairshare.v1.EventService/WatchEvents", "AURS"},
      {"fairshare.v1.AdminService/GetConfig", "A"},
      {"fairshare.v1.AdminService/ListTokens", "A"},
      {"fairshare.v1.AdminService/RevokeToken", "A"},
      {"fairshare.v1.AdminService/UpdateUser", "A"},
      {"fairshare.v1.AdminService/Backup", "A"},
      {"fairshare.v1.AdminService/DrainNode", "A"},
      {"fairshare.v1.AdminService/UndrainNode", "A"},
      {"fairshare.v1.AdminService/RemoveNode", "A"},
      {"fairshare.v1.QueryService/ListUnmetDemand", "AURS"},
      {"grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", "AUNRS"}};
  const std::map<char, Client> holders = {{'A', Holder("name: 'a' role: ROLE_ADMIN")},
                                          {'U', Holder("name: 'u' role: ROLE_USER")},
                                          {'N', Holder("name: 'n' role: ROLE_NODE nodes: '*'")},
                                          {'R', Holder("name: 'r' role: ROLE_READ_ONLY")},
                                          {'S', Holder("name: 's' role: ROLE_SERVICE")}};
  std::string near_miss = admin_secret();
  near_miss.back() = near_miss.back() == '0' ? '1' : '0';
  std::set<std::string> tried;
  for (const std::string& method : AllMethods()) {
    if (method.starts_with("grpc.health.v1.")) continue;
    ASSERT_TRUE(table.contains(method)) << method << " is missing from the table";
    tried.insert(method);
    for (const std::string& secret : {std::string(), std::string("wrong"), near_miss}) {
      EXPECT_EQ(CallWith(ClientWith(secret), method), grpc::UNAUTHENTICATED) << method;
    }
    for (const auto& [role, holder] : holders) {
      // With a sound request, a watch of the events would never end.
      const std::string request =
          method.ends_with("/WatchEvents")
              ? FromText<v1::WatchEventsRequest>("last: -1").SerializeAsString()
              : "";
      const grpc::StatusCode code = CallWith(holder, method, request);
      EXPECT_THAT(code, testing::AnyOf(grpc::OK, grpc::INVALID_ARGUMENT, grpc::NOT_FOUND,
                                       grpc::FAILED_PRECONDITION, grpc::PERMISSION_DENIED))
          << method;
      EXPECT_EQ(code != grpc::PERMISSION_DENIED, absl::StrContains(table.at(method), role))
          << method << " as " << role;
    }
  }
  EXPECT_EQ(tried.size(), table.size());
  EXPECT_EQ(CallWith(ClientWith(""), "grpc.health.v1.Health/Check"), grpc::OK);
}

TEST_F(Callers, NameAndGroupsComeFromTheTokenOrTheServer) {
  const std::string job = "name: 'job' requests {resources {key: 'cpu' value: 1}} ";
  Client ana = Holder("name: 'ana' role: ROLE_USER groups: 'ml'");
  Client portal = Holder("name: 'portal' role: ROLE_SERVICE");
  for (const v1::App& app : {RPC_AS(ana, SubmitApp, job).value().app(),
                             RPC_AS(portal, SubmitApp, job + "user: 'ana'").value().app()}) {
    EXPECT_EQ(app.user(), "ana");
    EXPECT_THAT(app.groups(), testing::ElementsAre("ml"));
  }
  EXPECT_TRUE(Fails(RPC_AS(ana, SubmitApp, job + "user: 'ben'"), kPermissionDenied, "submit as"));
  EXPECT_TRUE(Fails(RPC_AS(ana, SubmitApp, job + "groups: 'sre'"), kPermissionDenied, "groups"));
  EXPECT_TRUE(Fails(RPC_AS(portal, SubmitApp, job + "user: 'ana' groups: 'sre'"), kPermissionDenied,
                    "groups"));
}

TEST_F(Callers, UsersChangeOnlyTheirOwnAppsAndSeeOnlyTheirOwnCommands) {
  Client ana = Holder("name: 'ana' role: ROLE_USER");
  Client ben = Holder("name: 'ben' role: ROLE_USER");
  Client viewer = Holder("name: 'ana' role: ROLE_READ_ONLY");
  ASSERT_TRUE(IsOk(RPC_AS(
      ana, SubmitApp, R"(name: 'job' lease_seconds: 600 requests {resources {key: 'cpu' value: 1}
      command {arguments: 'train' environment {key: 'KEY' value: 'secret'}}})")));
  EXPECT_TRUE(
      Fails(RPC_AS(ben, UpdateApp, "app_id: 1 epoch: 1"), kPermissionDenied, "belongs to \"ana\""));
  EXPECT_TRUE(Fails(RPC_AS(ben, AttachApp, "app_id: 1"), kPermissionDenied, "belongs to"));
  EXPECT_TRUE(Fails(RPC_AS(ben, CloseApp, "app_id: 1 epoch: 1"), kPermissionDenied, "belongs to"));
  EXPECT_TRUE(Fails(RPC_AS(ben, CancelApp, "app_id: 1"), kPermissionDenied, "belongs to"));
  const auto seen_by = [](Client& who) {
    return RPC_AS(who, GetApp, "app_id: 1").value().DebugString();
  };
  EXPECT_THAT(seen_by(ana), HasSubstr("secret"));
  EXPECT_THAT(seen_by(ben), Not(HasSubstr("train")));
  EXPECT_THAT(seen_by(viewer), Not(HasSubstr("train")));
  EXPECT_THAT(seen_by(client()), testing::AllOf(HasSubstr("train"), Not(HasSubstr("secret"))));
  EXPECT_TRUE(IsOk(RPC_AS(ana, CancelApp, "app_id: 1")));
  EXPECT_THAT(seen_by(ana), Not(HasSubstr("secret")));
}

TEST_F(Callers, ANodeTokenSpeaksOnlyForItsOwnNodes) {
  AddNode("b-1", 1);
  Submit(1);
  Client rack = Holder("name: 'rack-a' role: ROLE_NODE nodes: 'a-*'");
  EXPECT_TRUE(
      IsOk(RPC_AS(rack, RegisterNodes, "nodes {name: 'a-1' capacity {key: 'cpu' value: 1}}")));
  EXPECT_TRUE(
      Fails(RPC_AS(rack, RegisterNodes, "nodes {name: 'b-1' capacity {key: 'cpu' value: 9}}"),
            kPermissionDenied, "b-1"));
  EXPECT_TRUE(Fails(RPC_AS(rack, Heartbeat, "node: 'b-1'"), kPermissionDenied, "b-1"));
  EXPECT_TRUE(Fails(RPC_AS(rack, UnregisterNode, "node: 'b-1'"), kPermissionDenied, "b-1"));
  const auto stream = rack.OpenHeartbeatStream();
  stream->Write(FromText<v1::StreamHeartbeatsRequest>("heartbeats {node: 'b-1'}"));
  v1::StreamHeartbeatsResponse reply;
  ASSERT_TRUE(IsOk(stream->Read(reply)));
  EXPECT_THAT(reply.nodes(0).error(), HasSubstr("does not speak for"));
  EXPECT_EQ(reply.nodes(0).start_size(), 0);
}

TEST_F(Callers, ARevokedTokensOpenStreamGetsNoMoreOrders) {
  AddNode("n", 1);
  Client node = Holder("name: 'n' role: ROLE_NODE");
  const auto stream = node.OpenHeartbeatStream();
  stream->Write(FromText<v1::StreamHeartbeatsRequest>("heartbeats {node: 'n'}"));
  v1::StreamHeartbeatsResponse reply;
  ASSERT_TRUE(IsOk(stream->Read(reply)));
  ASSERT_TRUE(IsOk(RPC(RevokeToken, "token: 'n'")));
  Submit(1);
  EXPECT_TRUE(Fails(stream->Read(reply), kUnauthenticated, "revoked"));
}

TEST_F(Callers, ACallerThatFloodsIsRefusedAndOthersAreServed) {
  Restart({.calls_per_second = 1});
  const Client flooder = ClientWith(admin_secret());
  int refused = 0;
  for (int i = 0; i < 50; ++i)
    refused +=
        CallWith(flooder, "fairshare.v1.QueryService/ListApps") == grpc::RESOURCE_EXHAUSTED ? 1 : 0;
  EXPECT_GT(refused, 25);
  AddNode("n", 1);
  EXPECT_TRUE(IsOk(RPC(Heartbeat, "node: 'n'")));
}

TEST_F(Callers, TheClientWaitsUntilItIsUnderItsRateAgain) {
  Restart({.calls_per_second = 200});
  int sent = 0;
  while (CallWith(client(), "fairshare.v1.QueryService/Audit") != grpc::RESOURCE_EXHAUSTED)
    ASSERT_LT(++sent, 1000);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(IsOk(RPC(ListApps, "")));
}

TEST_F(Callers, OpenStreamsAndMessageSizesAreLimited) {
  Submit(1);
  std::deque<grpc::ClientContext> contexts;
  std::vector<std::unique_ptr<grpc::ClientReader<v1::WatchAppEventsResponse>>> watches;
  v1::WatchAppEventsResponse page;
  do {
    client().Prepare(contexts.emplace_back());
    watches.push_back(
        v1::AppService::NewStub(client().channel())
            ->WatchAppEvents(&contexts.back(), FromText<v1::WatchAppEventsRequest>("app_id: 1")));
  } while (watches.back()->Read(&page) && watches.size() < 2000);
  ASSERT_EQ(watches.size(), limits::kOpenStreams + 1);
  EXPECT_THAT(watches.back()->Finish().error_message(), HasSubstr("limit of 1024 streams"));
  EXPECT_EQ(CallWith(client(), "fairshare.v1.AppService/SubmitApp",
                     std::string(limits::kMessageBytes + 1, 'x')),
            grpc::RESOURCE_EXHAUSTED);
}

TEST(Rates, APageCostsTheTimeThatItTook) {
  const auto pages_admitted = [](absl::Duration work) {
    TokenTable tokens;
    Meters meters;
    const Gate gate(tokens, /*calls_per_second=*/50, meters);
    const auto token =
        tokens.Create(FromText<v1::CreateTokenRequest>("name: 'a' role: ROLE_USER"), absl::Now());
    for (int pages = 0;; ++pages) {
      const auto caller = gate.Admit("Bearer " + token->secret(), Access::kQuery, Gate::kPageCost);
      if (!caller.ok()) return pages;
      gate.SettlePage(**caller, work);
    }
  };
  // It starts with 100 calls' worth, and the last page may go into debt.
  EXPECT_GE(pages_admitted(absl::Microseconds(10)), 100);
  EXPECT_GE(pages_admitted(absl::Microseconds(500)), 10);
  EXPECT_LT(pages_admitted(absl::Microseconds(500)), 20);
  EXPECT_LT(pages_admitted(absl::Seconds(1)), 10);
}

TEST(Tokens, ACredentialThatIsHeldAcrossAReloadOfTheStoreCanStillBeRevoked) {
  TokenTable tokens;
  const absl::Time now = absl::UnixEpoch();
  const auto held =
      tokens
          .Authenticate(
              tokens.Create(FromText<v1::CreateTokenRequest>("name: 'n' role: ROLE_NODE"), now)
                  .value()
                  .secret(),
              now)
          .value();
  tokens.Reset({held->ToStored()}, "");
  EXPECT_TRUE(IsOk(held->CheckValid(now)));
  ASSERT_TRUE(IsOk(tokens.Revoke("n", now)));
  EXPECT_TRUE(Fails(held->CheckValid(now), "revoked"));
}

TEST(Tokens, ExpireAndAreStoredOnlyAsHashes) {
  TokenTable tokens;
  const absl::Time now = absl::FromUnixSeconds(1000);
  const auto request = FromText<v1::CreateTokenRequest>(
      "name: 'ana' role: ROLE_USER lifetime_seconds: 60 retry_key: 'k'");
  const std::string first = tokens.Create(request, now).value().secret();
  const std::string retried = tokens.Create(request, now).value().secret();
  EXPECT_TRUE(Fails(tokens.Authenticate(first, now), "not one of"));
  EXPECT_TRUE(IsOk(tokens.Authenticate(retried, now + absl::Seconds(59))));
  EXPECT_TRUE(Fails(tokens.Authenticate(retried, now + absl::Seconds(60)), "expired"));
  std::string records;
  tokens.Record(records);
  EXPECT_THAT(records, testing::AllOf(HasSubstr("ana"),
                                      Not(HasSubstr(retried.substr(retried.size() - 20)))));
}

}  // namespace
}  // namespace fairshare
