// What the tests of import do not reach of the routing keys.
#include "config/review.h"
#include "support/core_test.h"

namespace fairshare {
namespace {

class RoutingKeys : public CoreTest {};

TEST_F(RoutingKeys, AllConditionsMustHold) {
  Start(R"(
routing: [{to: a, if: [{group_like: ^ml-}, {users: [ana]}], unless: {requested_like: b}}, {to: b}]
queues: [{name: a}, {name: b}])");
  AppSpec app = AppOf(Cpus(1));
  EXPECT_EQ(Submit(app).facts.queue, "root.b");
  app.settings.groups = {"ops", "ml-vision"};
  EXPECT_EQ(Submit(app).facts.queue, "root.a");
  app.queue = "root.b";
  EXPECT_EQ(Submit(app).facts.queue, "root.b");
}

TEST_F(RoutingKeys, WrongValuesAreRefusedAndAChangeIsShown) {
  EXPECT_TRUE(Fails(ParseQueueFile("routing: [{to: a, if: {user_like: 'a('}}]"),
                    "not a regular expression"));
  EXPECT_TRUE(
      Fails(ParseQueueFile("routing: [{to: a, create_levels: 1}]"), "needs `create: true`"));
  EXPECT_TRUE(Fails(ParseQueueFile("routing: [{to: a, refuse_if: full}]"), "not one of barred"));
  EXPECT_THAT(Differences(ParseQueueFile("routing: [{to: a, unless: {user_like: x}}]").value(),
                          ParseQueueFile("routing: [{to: a, unless: {user_like: y}}]").value()),
              testing::ElementsAre(testing::HasSubstr("user_like y")));
}

}  // namespace
}  // namespace fairshare
