#include "api/orders.h"

#include <google/protobuf/util/message_differencer.h>

#include "api/specs.h"
#include "api/to_proto.h"
#include "api/wire.h"
#include "scheduler/scheduler.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

TEST(Wire, GivesTheBytesThatProtobufWouldAtEverySizeOfALength) {
  for (const size_t size : {0, 1, 100, 127, 128, 16'383, 16'384, 3'000'000}) {
    v1::StartOrder order;
    v1::Allocation& allocation = *order.mutable_allocation();
    allocation.set_id(~uint64_t{0});
    allocation.set_request(std::string(size, 'r'));
    (*allocation.mutable_resources())["cpu"] = 0.5;
    allocation.set_exit_code(-9);
    order.set_time_limit_seconds(0);

    std::string encoded = "before";
    {
      Wire wire(encoded);
      wire.Nested(1, [&] {
        wire.Integer(1, allocation.id());
        wire.Integer(2, 0);
        wire.Text(3, allocation.request());
        wire.Amounts(8, {{"cpu", 0.5}});
        wire.Integer(11, allocation.exit_code());
      });
      wire.Double(4, 0);
    }
    EXPECT_TRUE(encoded == "before" + order.SerializeAsString()) << size;
  }
}

TEST(EncodedOrders, ShowEachAllocationAsAQueryDoes) {
  Scheduler core(
      {.root = {.settings = {.name = "root"}, .children = {{.settings = {.name = "default"}}}}});
  core.AdvanceTo(absl::FromUnixMillis(1500));
  ASSERT_TRUE(IsOk(core.Register({{.node = {.name = "n",
                                            .address = "10.0.0.1",
                                            .capacity = {{"cpu", 8}, {"gpu", 2}},
                                            .ports = {{100, 100}, {200, 300}},
                                            .volumes = {{"data", 1000}}}}})));
  const Command command{.arguments = {"echo", "", "last"},
                        .environment = {{"A", "1"}, {"EMPTY", ""}},
                        .directory = "/tmp",
                        .output = "out",
                        .umask = 0,
                        .script = "#!",
                        .error = "err",
                        .environment_patterns = {{"B", "%j"}},
                        .warning = {10, absl::Seconds(5), true},
                        .truncates_output = true,
                        .no_mpi = true,
                        .stop_note = "%j"};
  ASSERT_TRUE(IsOk(core.Submit({.settings = {.name = "job", .user = "ana"},
                                .requests = {{.name = "plain",
                                              .number = 2,
                                              .resources = {{"cpu", 1.5}},
                                              .time_limit = absl::Minutes(1)},
                                             {.name = "heavy",
                                              .resources = {{"gpu", 2}},
                                              .command = std::make_shared<const Command>(command),
                                              .placement = {.ports = 3, .volumes = {"data"}}}}})));
  core.ScheduleFully();
  ASSERT_TRUE(IsOk(core.Drain("n", {.deadline = absl::FromUnixSeconds(100)})));
  Node& node = *core.view().nodes.Find("n");
  Orders orders;
  TakeOrders(core.view().allocations, node, orders);
  orders.stop = {AllocationId{300}, AllocationId{301}};
  orders.warn = {AllocationId{7}};

  const v1::HeartbeatResponse response = DescribeOrders(core.view(), node, orders);
  ASSERT_EQ(response.start_size(), 3);
  for (int i = 0; i < 3; ++i) {
    v1::Allocation queried;
    Describe(core.view(), *orders.start[i], queried);
    const v1::StartOrder& order = response.start(i);
    EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(order.allocation(), queried))
        << order.DebugString();
    EXPECT_EQ(order.user(), "ana");
    EXPECT_EQ(order.grace_seconds(), 15);
    EXPECT_EQ(order.has_time_limit_seconds(), queried.request() == "plain");
    EXPECT_TRUE(order.allocation().has_notice());
    v1::Command expected;
    if (queried.request() == "heavy") ToProto(command, expected);
    EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(order.command(), expected))
        << order.DebugString();
  }
  EXPECT_THAT(response.stop(), testing::ElementsAre(300, 301));
  EXPECT_THAT(response.warn(), testing::ElementsAre(7));
  EXPECT_EQ(response.order_cursor(), 3);
}

}  // namespace
}  // namespace fairshare
