#include <grpcpp/grpcpp.h>

#include "fairshare/v1/app_service.grpc.pb.h"
#include "server/daemon_test.h"

namespace fairshare {
namespace {

class Streams : public DaemonTest {
 protected:
  static v1::StreamHeartbeatsResponse Next(HeartbeatStream& stream) {
    v1::StreamHeartbeatsResponse response;
    EXPECT_TRUE(IsOk(stream.Read(response)));
    return response;
  }

  static v1::StreamHeartbeatsResponse Exchange(HeartbeatStream& stream, const std::string& text) {
    stream.Write(FromText<v1::StreamHeartbeatsRequest>(text));
    return Next(stream);
  }

  auto Watch(grpc::ClientContext& context, const std::string& text) {
    client().Prepare(context);
    return v1::AppService::NewStub(client().channel())
        ->WatchAppEvents(&context, FromText<v1::WatchAppEventsRequest>(text));
  }
};

TEST_F(Streams, OneMessageSpeaksForManyNodesAndNewWorkIsPushed) {
  AddNode("a", 1);
  AddNode("b", 1);
  const auto stream = client().OpenHeartbeatStream();
  const auto answer =
      Exchange(*stream, "heartbeats {node: 'a'} heartbeats {node: 'ghost'} heartbeats {node: 'b'}");
  EXPECT_EQ(answer.answered(), 1);
  ASSERT_EQ(answer.nodes_size(), 1);
  EXPECT_TRUE(answer.nodes(0).resync());
  EXPECT_THAT(answer.nodes(0).error(), testing::HasSubstr("ghost"));

  Submit(2);
  EXPECT_EQ(Next(*stream).nodes_size(), 2);
  EXPECT_EQ(Exchange(*stream, "heartbeats {node: 'a'}").nodes_size(), 0);
  ASSERT_TRUE(IsOk(RPC(CancelApp, "app_id: 1")));
  EXPECT_EQ(Next(*stream).nodes(0).stop_size(), 1);
}

TEST_F(Streams, ANewStreamGetsTheUnconfirmedOrdersAgain) {
  AddNode("n", 2);
  Submit(2);
  EXPECT_EQ(
      Exchange(*client().OpenHeartbeatStream(), "heartbeats {node: 'n'}").nodes(0).start_size(), 2);
  EXPECT_EQ(Exchange(*client().OpenHeartbeatStream(), "heartbeats {node: 'n' order_cursor: 1}")
                .nodes(0)
                .start_size(),
            1);
}

TEST_F(Streams, AWatchGivesEveryEventInOrderAndEndsWithTheApp) {
  Submit(1500);
  grpc::ClientContext context;
  const auto watch = Watch(context, "app_id: 1");
  v1::WatchAppEventsResponse page;
  ASSERT_TRUE(watch->Read(&page));
  EXPECT_EQ(page.app().state(), v1::APP_STATE_PENDING);
  AddNode("n", 1500);
  ASSERT_TRUE(IsOk(RPC(CancelApp, "app_id: 1")));
  uint64_t cursor = 0;
  while (!page.done() && watch->Read(&page)) {
    for (const v1::AppEvent& event : page.events()) ASSERT_EQ(event.cursor(), ++cursor);
  }
  EXPECT_EQ(cursor, 3000);
  EXPECT_FALSE(watch->Read(&page));
  EXPECT_TRUE(watch->Finish().ok());
}

TEST_F(Streams, AWatcherThatDoesNotReadDelaysNobodyAndMissesNothing) {
  constexpr int kMoreThanItsBuffersHold = 40'000;
  Submit(kMoreThanItsBuffersHold);
  grpc::ClientContext context;
  const auto watch = Watch(context, "app_id: 1");
  AddNode("n", kMoreThanItsBuffersHold + 1);
  while (RPC(GetApp, "app_id: 1").value().app().pending() > 0) {
  }
  EXPECT_EQ(Submit(1).running(), 1);
  uint64_t cursor = 0;
  for (v1::WatchAppEventsResponse page; cursor < kMoreThanItsBuffersHold && watch->Read(&page);) {
    for (const v1::AppEvent& event : page.events()) ASSERT_EQ(event.cursor(), ++cursor);
  }
  EXPECT_EQ(cursor, kMoreThanItsBuffersHold);
  context.TryCancel();
}

TEST_F(Streams, AWatchOfAnUnknownAppFails) {
  grpc::ClientContext context;
  EXPECT_EQ(Watch(context, "app_id: 9")->Finish().error_code(), grpc::NOT_FOUND);
}

TEST_F(Streams, AbandonedAndOpenOnesDoNotKeepTheDaemonFromStopping) {
  AddNode("n", 1);
  Submit(5);
  v1::WatchAppEventsResponse page;
  for (int i = 0; i < 20; ++i) {
    grpc::ClientContext abandoned;
    const auto watch = Watch(abandoned, "app_id: 1");
    ASSERT_TRUE(watch->Read(&page));
    abandoned.TryCancel();
    EXPECT_EQ(watch->Finish().error_code(), grpc::CANCELLED);
  }
  grpc::ClientContext context;
  const auto watch = Watch(context, "app_id: 1");
  ASSERT_TRUE(watch->Read(&page));
  const auto stream = client().OpenHeartbeatStream();
  Exchange(*stream, "heartbeats {node: 'n'}");
  StopDaemon();
  EXPECT_FALSE(watch->Read(&page));
  EXPECT_EQ(watch->Finish().error_code(), grpc::UNAVAILABLE);
}

}  // namespace
}  // namespace fairshare
