#include "support/matchers.h"
#include "web/queue_history.h"

namespace fairshare {
namespace {

// A root, and `leaves` below it, each of which holds as many cores as seconds have passed.
QueueCensus CensusAt(int seconds, int leaves) {
  QueueCensus census{.time = absl::FromUnixSeconds(seconds), .kinds = {"cpu"}};
  census.queues.reserve(leaves + 1);
  for (int i = 0; i <= leaves; ++i) {
    census.queues.push_back({.path = i == 0 ? "root" : absl::StrCat("root.q", i),
                             .id = static_cast<uint64_t>(i + 1),
                             .parent_id = i == 0 ? 0U : 1U,
                             .leaf = i > 0,
                             .figures = {static_cast<float>(seconds), 0, 0}});
  }
  census.Link();
  return census;
}

TEST(QueueHistories, SpanSixHoursInBoundedPoints) {
  QueueHistory history;
  constexpr int kEnd = 8 * 3600;
  for (int seconds = 0; seconds <= kEnd; seconds += 2) history.Record(CensusAt(seconds, 1));
  const std::deque<QueueHistory::Point> points = history.Of({.path = "root.q1"});
  EXPECT_EQ(points.size(), 720);
  EXPECT_EQ(points.back().time - points.front().time, absl::Seconds(719 * 32));
  EXPECT_EQ(points.back().figures[0], kEnd);
}

TEST(QueueHistories, MakeRoomForAQueueThatIsLookedAt) {
  QueueHistory history;
  history.Record(CensusAt(0, 1500));
  EXPECT_EQ(history.Of({.path = "root.q1500", .depth = 1}).size(), 0);
  history.Record(CensusAt(2, 1500));
  EXPECT_EQ(history.Of({.path = "root.q1500", .depth = 1}).size(), 1);
  EXPECT_EQ(history.Of({.path = "root"}).size(), 2);
}

TEST(CoreReaders, GiveTheReasonWhyTheInboxIsClosed) {
  Inbox inbox;
  inbox.Close(absl::UnavailableError("the leader is elsewhere"));
  CoreReader reader(inbox);
  EXPECT_TRUE(Fails(CensusTaker(reader).Latest(), absl::StatusCode::kUnavailable, "elsewhere"));
}

}  // namespace
}  // namespace fairshare
