#include "server/daemon_test.h"
#include "server/inbox.h"

namespace fairshare {
namespace {

using enum absl::StatusCode;

class Calls : public DaemonTest {};

TEST_F(Calls, AHeartbeatGetsTheGrantThatItsOwnExitMadeRoomFor) {
  AddNode("n", 1);
  EXPECT_EQ(Submit(2).running(), 1);
  const v1::HeartbeatResponse first = RPC(Heartbeat, "node: 'n' sequence: 1").value();
  ASSERT_EQ(first.start_size(), 1);
  EXPECT_EQ(first.start(0).allocation().address(), "host:22");
  EXPECT_EQ(first.order_cursor(), 1);
  const v1::HeartbeatResponse second =
      RPC(Heartbeat, "node: 'n' sequence: 2 order_cursor: 1 exits {allocation_id: 1}").value();
  ASSERT_EQ(second.start_size(), 1);
  EXPECT_EQ(second.start(0).allocation().index(), 1);
  EXPECT_TRUE(RPC(Heartbeat, "node: 'n' sequence: 9").value().resync());
}

TEST_F(Calls, TheGrantedNodeGetsTheCommandWithItsEnvironment) {
  AddNode("n", 1);
  ASSERT_TRUE(IsOk(RPC(SubmitApp, R"(name: 'job' requests {resources {key: 'cpu' value: 1}
      command {arguments: 'train' environment {key: 'KEY' value: 'secret'}}})")));
  EXPECT_EQ(RPC(Heartbeat, "node: 'n'").value().start(0).command().environment().at("KEY"),
            "secret");
}

TEST_F(Calls, AnOpenAppAsksReadsReleasesAndCloses) {
  AddNode("n", 4);
  EXPECT_EQ(RPC(SubmitApp, "name: 'pool' lease_seconds: 600").value().app().epoch(), 1);
  EXPECT_EQ(RPC(AttachApp, "app_id: 1").value().app().epoch(), 2);
  EXPECT_TRUE(Fails(RPC(UpdateApp, "app_id: 1 epoch: 1"), kFailedPrecondition, "epoch 2"));
  ASSERT_TRUE(
      IsOk(RPC(UpdateApp,
               "app_id: 1 epoch: 2 requests {name: 'w' keep: 2 resources {key: 'cpu' value: 1}}")));
  EXPECT_EQ(RPC(UpdateApp, "app_id: 1 epoch: 2 requests {name: 'w' keep: 1} release: 1")
                .value()
                .app()
                .running(),
            1);

  const v1::ReadAppEventsResponse events = RPC(ReadAppEvents, "app_id: 1 cursor: 1").value();
  ASSERT_EQ(events.events_size(), 2);
  EXPECT_EQ(events.events(0).type(), v1::APP_EVENT_TYPE_GRANTED);
  EXPECT_EQ(events.events(1).type(), v1::APP_EVENT_TYPE_ENDED);
  EXPECT_EQ(events.events(1).allocation().end_reason(), v1::END_REASON_RELEASED);
  EXPECT_EQ(RPC(CloseApp, "app_id: 1 epoch: 2").value().app().state(), v1::APP_STATE_FINISHED);
  EXPECT_TRUE(RPC(ReadAppEvents, "app_id: 1 cursor: 3").value().done());
}

TEST_F(Calls, ListsArePagedAndFiltered) {
  AddNode("a", 3);
  AddNode("b", 4);
  Submit(7);
  for (int i = 0; i < 4; ++i) Submit(1, "queue: 'lab.x' labels {key: 'team' value: 'ml'}");
  const auto apps = [&](const std::string& text) {
    return client()
        .List<v1::ListAppsResponse>(FromText<v1::ListAppsRequest>(text))
        .value()
        .apps_size();
  };
  EXPECT_EQ(RPC(ListApps, "page_size: 2").value().apps_size(), 2);
  EXPECT_EQ(apps("page_size: 2"), 5);
  EXPECT_EQ(apps("page_size: 1 queue: 'lab'"), 4);
  EXPECT_EQ(apps("states: APP_STATE_RUNNING"), 1);
  EXPECT_EQ(apps("labels {key: 'team' value: 'ml'}"), 4);
  EXPECT_EQ(apps("user: 'nobody'"), 0);
  EXPECT_EQ(client()
                .List<v1::ListAllocationsResponse>(
                    FromText<v1::ListAllocationsRequest>("app_id: 1 page_size: 3 node: 'b'"))
                .value()
                .allocations_size(),
            4);
  EXPECT_EQ(client()
                .List<v1::ListQueuesResponse>(
                    FromText<v1::ListQueuesRequest>("page_size: 1 queue: 'lab'"))
                .value()
                .queues_size(),
            2);
  EXPECT_EQ(client()
                .List<v1::ListNodesResponse>(FromText<v1::ListNodesRequest>("page_size: 1"))
                .value()
                .nodes_size(),
            2);
}

TEST_F(Calls, BadFieldsGetAStandardCodeAndTheCause) {
  Submit(1);
  EXPECT_TRUE(Fails(RPC(RegisterNodes, ""), kInvalidArgument, "no nodes"));
  EXPECT_TRUE(Fails(RPC(RegisterNodes, "nodes {name: 'n' capacity {key: 'cpu' value: nan}}"),
                    kInvalidArgument, "not a number"));
  EXPECT_TRUE(Fails(RPC(RegisterNodes, "nodes {name: 'n' capacity {key: 'cpu' value: inf}}"),
                    kInvalidArgument, "limit"));
  EXPECT_TRUE(Fails(RPC(Heartbeat, "node: 'ghost'"), kNotFound, "ghost"));
  EXPECT_TRUE(Fails(RPC(Heartbeat, ""), kInvalidArgument, "empty"));
  EXPECT_TRUE(
      Fails(RPC(SubmitApp, "name: 'a' lease_seconds: nan"), kInvalidArgument, "lease_seconds"));
  EXPECT_TRUE(Fails(RPC(SubmitApp, "name: 'a' queue: 'nope'"), kNotFound, "nope"));
  EXPECT_TRUE(
      Fails(RPC(UpdateApp, "app_id: 1 requests {name: 'r1'}"), kInvalidArgument, "count or keep"));
  EXPECT_TRUE(Fails(RPC(CancelApp, "app_id: 5"), kNotFound, "no app 5"));
  EXPECT_TRUE(
      Fails(RPC(ReadAppEvents, "app_id: 1 cursor: 5"), kOutOfRange, "list the allocations"));
  EXPECT_TRUE(Fails(RPC(ListApps, "page_token: 'x'"), kInvalidArgument, "page_token"));
  EXPECT_TRUE(Fails(RPC(ListApps, "states: 99"), kInvalidArgument, "99"));
  EXPECT_TRUE(Fails(RPC(ListNodes, "page_size: -1"), kInvalidArgument, "negative"));
  EXPECT_EQ(RPC(GetCluster, "").value().nodes(), 0);
  EXPECT_TRUE(RPC(Audit, "").value().ok());
}

class CountedTask : public Task {
 public:
  void Send() override {}
  void Fail(const absl::Status& status) override { failures.push_back(status.code()); }
  std::vector<absl::StatusCode> failures;
};

TEST(Inbox, AFloodOfClientsIsRefusedAndDoesNotKeepHeartbeatsOut) {
  Inbox inbox;
  const auto client = std::make_shared<CountedTask>();
  const auto node = std::make_shared<CountedTask>();
  for (size_t i = 0; i <= limits::kQueuedCalls; ++i) inbox.Post(Lane::kClients, client);
  inbox.Post(Lane::kNodes, node);
  EXPECT_THAT(client->failures, testing::ElementsAre(kResourceExhausted));
  std::vector<std::shared_ptr<Task>> batch;
  ASSERT_TRUE(inbox.Take(absl::ZeroDuration(), batch));
  EXPECT_EQ(batch.front(), node);
  EXPECT_LT(batch.size(), 1000);
}

}  // namespace
}  // namespace fairshare
