#include "server/events.h"

#include "config/queue_file.h"
#include "server/daemon_test.h"
#include "server/event_feed.h"
#include "server/monitor.h"
#include "server/simulated_daemon.h"

namespace fairshare {
namespace {

using enum absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

template <typename Page>
std::vector<std::string> LinesOf(const Page& page) {
  std::vector<std::string> lines;
  for (const v1::Event& event : page.events())
    lines.push_back(event.actor().empty() ? event.text() : event.actor() + ": " + event.text());
  return lines;
}

absl::StatusOr<v1::ListEventsResponse> ReadFeed(const EventFeed& feed, const std::string& request) {
  v1::ListEventsResponse page;
  RETURN_IF_ERROR(feed.Read(FromText<v1::ListEventsRequest>(request), true, page));
  return page;
}

class ClusterEvents : public DaemonTest {
 protected:
  std::vector<std::string> Lines(const std::string& request) {
    return LinesOf(RPC(ListEvents, request).value());
  }
};

TEST_F(ClusterEvents, TellAnAppsLifeAndWhoChangedIt) {
  Client ana = ClientWith(RPC(CreateToken, "name: 'ana' role: ROLE_USER").value().secret());
  ASSERT_TRUE(IsOk(RPC_AS(ana, SubmitApp, "name: 'job' requests {count: 2}")));
  AddNode("n", 4);
  ASSERT_TRUE(IsOk(RPC(UpdateApp, "app_id: 1 priority: 5")));
  ASSERT_TRUE(IsOk(RPC(MoveApp, "app_id: 1 queue: 'lab.x'")));
  for (int retry = 0; retry < 2; ++retry) ASSERT_TRUE(IsOk(RPC_AS(ana, CancelApp, "app_id: 1")));
  EXPECT_THAT(Lines("filter {app_id: 1}"),
              ElementsAre("app 1 (job) of ana entered root.default", HasSubstr("(job) started"),
                          "admin: app 1 (job) was given priority 5 and weight 1",
                          "admin: app 1 (job) was moved from root.default to root.lab.x",
                          "ana: app 1 (job) was cancelled"));
  EXPECT_THAT(Lines("filter {queue: 'LAB'}"),
              ElementsAre(HasSubstr("moved"), HasSubstr("cancelled")));
  EXPECT_THAT(Lines("filter {queue: 'la'}"), IsEmpty());
  EXPECT_FALSE(RPC_AS(ana, SubmitApp, "name: 'typo' queue: 'nowhere' requests {}").ok());
  EXPECT_THAT(Lines("last: 1"), ElementsAre(HasSubstr("ana: app \"typo\" was rejected: ")));
  EXPECT_THAT(Lines("filter {types: EVENT_TYPE_TOKEN_CREATED}"),
              ElementsAre(HasSubstr("admin: the user token")));
  EXPECT_THAT(LinesOf(RPC_AS(ana, ListEvents, "filter {types: EVENT_TYPE_TOKEN_CREATED}").value()),
              IsEmpty());
}

TEST_F(ClusterEvents, TellANodesLife) {
  AddNode("n", 1);
  AddNode("n", 2);
  Submit(1);
  ASSERT_TRUE(IsOk(RPC(DrainNode, "node: 'n' reason: 'new disk'")));
  ASSERT_TRUE(IsOk(RPC(CancelApp, "app_id: 1")));
  ASSERT_TRUE(IsOk(RPC(UndrainNode, "node: 'n'")));
  Submit(2);
  ASSERT_TRUE(IsOk(RPC(UnregisterNode, "node: 'n'").status()));
  ASSERT_TRUE(IsOk(RPC(RemoveNode, "node: 'n'").status()));
  EXPECT_THAT(
      Lines("filter {node: 'n'}"),
      ElementsAre("node n joined with cpu=1", "node n registered anew with cpu=2",
                  "admin: node n was told to drain: new disk", "node n is drained",
                  "admin: node n was undrained", "node n takes work again", "node n is lost",
                  "app 2 (job) lost 2 allocations (cpu=2) with a lost node",
                  "admin: node n was removed"));
}

TEST_F(ClusterEvents, AWatchGetsNewOnesAndEndsWithItsToken) {
  Restart({.timeouts = {.node_unreachable = absl::Milliseconds(200), .node_lost = absl::Hours(1)}});
  Client viewer = ClientWith(RPC(CreateToken, "name: 'v' role: ROLE_READ_ONLY").value().secret());
  std::vector<std::string> seen;
  int pages = 0;
  const absl::Status ending =
      viewer.WatchEvents(FromText<v1::WatchEventsRequest>("filter {node: 'n'}"),
                         [&](const v1::WatchEventsResponse& page) {
                           if (pages++ == 0) AddNode("n", 1);
                           std::ranges::copy(LinesOf(page), std::back_inserter(seen));
                           if (seen.size() == 2) RPC(RevokeToken, "token: 'v'").value();
                           return true;
                         });
  EXPECT_THAT(seen, ElementsAre("node n joined with cpu=1", "node n is unreachable"));
  EXPECT_TRUE(Fails(ending, kUnauthenticated, "revoked"));
}

TEST_F(ClusterEvents, EventsAndTheirCursorsOutlastARestart) {
  Submit(1);
  const std::string from_here = "cursor: '" + RPC(ListEvents, "").value().cursor() + "'";
  EXPECT_THAT(Lines(from_here), IsEmpty());
  Restart({});
  Submit(1);
  EXPECT_THAT(Lines(from_here),
              ElementsAre(HasSubstr("with 0 nodes and 1 live app"), HasSubstr("app 2")));
  EXPECT_THAT(Lines(""), testing::Contains(HasSubstr("app 1 (job) of admin entered")));
}

TEST(Reloads, AnnounceQueuesButNotResourceKinds) {
  const Config before =
      ParseQueueFile("{resources: {tape: count}, queues: [{name: a}, {name: b}]}").value();
  const Config after =
      ParseQueueFile("{resources: {licence: count}, queues: [{name: a, weight: 2}, {name: c}]}")
          .value();
  std::vector<std::string> texts;
  for (const v1::Event& event : ReloadEvents(ConfigChanges(before, after)))
    texts.push_back(event.text());
  EXPECT_THAT(texts,
              ElementsAre("the queue file was reloaded: 5 changes", "queue root.a: weight 1 -> 2",
                          "queue root.c was added to the queue file",
                          "queue root.b was taken out of the queue file"));
}

TEST(EventFeeds, KeepOnlyTheLatestInMemory) {
  EventFeed feed(nullptr, 600);
  std::vector<NumberedEvent> events(2000);
  for (size_t i = 0; i < events.size(); ++i) {
    events[i].first = i + 1;
    events[i].second.set_text(absl::StrCat(i));
  }
  feed.Publish(events);
  const v1::ListEventsResponse page = ReadFeed(feed, "page_size: 2").value();
  EXPECT_THAT(LinesOf(page), ElementsAre("1400", "1401"));
  EXPECT_TRUE(page.more());
  EXPECT_EQ(ReadFeed(feed, "cursor: '" + page.events(0).cursor() + "'").value().events_size(), 599);
  EXPECT_THAT(LinesOf(ReadFeed(feed, "last: 2").value()), ElementsAre("1998", "1999"));
  EXPECT_TRUE(Fails(ReadFeed(feed, "cursor: 'x-7'"), kOutOfRange, "not the cursor"));
}

TEST(EventFeeds, ShowABatchOnlyOnceItIsStored) {
  FakeDisk disk(1);
  ASSERT_TRUE(IsOk(CreateSqliteStore("db", FakeDisk::kName)));
  const Config config = ParseQueueFile(R"(
    routing: [{to: "root.users.{user}", create: true}]
    queues: [{name: users, child_template: {}}])")
                            .value();
  const auto daemon = SimulatedDaemon::Start(config, {}, absl::UnixEpoch()).value();
  Monitor monitor;
  Loop loop(daemon->scheduler, daemon->tokens, daemon->commits, {&monitor});
  const auto step = [&](const std::function<void(Scheduler&)>& command) {
    loop.Step(daemon->scheduler.view().now + absl::Milliseconds(1),
              {std::make_shared<ScriptedTask>(command, [](Scheduler&) { return [] {}; })});
  };
  const auto lines = [&] {
    return LinesOf(ReadFeed(monitor.events(), "filter {queue: 'users'}").value());
  };
  step([](Scheduler& core) {
    core.Submit({.settings = {.name = "job", .user = "ana"},
                 .requests = {{.name = "r", .resources = {{"cpu", 1}}}}})
        .value();
  });
  EXPECT_THAT(lines(), IsEmpty());
  ASSERT_TRUE(IsOk(daemon->commits.CommitWaiting()));
  step([](Scheduler& core) { core.Cancel(AppId{1}).value(); });
  step([](Scheduler& /*core*/) {});
  ASSERT_TRUE(IsOk(daemon->commits.CommitWaiting()));
  EXPECT_THAT(lines(), ElementsAre("queue root.users.ana was created by routing",
                                   "app 1 (job) of ana entered root.users.ana",
                                   "queue root.users.ana has gone, as it is empty"));
}

}  // namespace
}  // namespace fairshare
