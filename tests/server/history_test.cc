#include <set>

#include "api/specs.h"
#include "fairshare/v1/event_service.pb.h"
#include "gmock/gmock.h"
#include "server/daemon_test.h"
#include "store/history/indexer.h"
#include "store/history/usage_report.h"
#include "support/dice.h"

namespace fairshare {

namespace {

using testing::ElementsAre;

class History : public DaemonTest {
 protected:
  // Ends all that the node has been told to run, the indexes in `failing` with status 7.
  int FinishAll(const std::set<int64_t>& failing = {}) {
    v1::HeartbeatRequest beat;
    beat.set_node("n1");
    beat.set_order_cursor(cursor_);
    const auto orders = client().Call<v1::HeartbeatResponse>(beat).value();
    for (const v1::StartOrder& order : orders.start()) {
      v1::Exit& exit = *beat.add_exits();
      exit.set_allocation_id(order.allocation().id());
      exit.set_exit_code(failing.contains(order.allocation().index()) ? 7 : 0);
    }
    beat.set_order_cursor(cursor_ = orders.order_cursor());
    EXPECT_TRUE(IsOk(client().Call<v1::HeartbeatResponse>(beat)));
    return orders.start_size();
  }

  uint64_t cursor_ = 0;
};

TEST_F(History, HasWhatTheCoreHasForgotten) {
  AddNode("n1", 10'000);
  Submit(10, "labels {key: 'k' value: 'v'}");
  FinishAll({3, 4});
  ASSERT_TRUE(IsOk(
      RPC(SubmitApp, "name: 'flood' requests {count: 201000 resources {key: 'cpu' value: 1}}")));
  while (RPC(GetApp, "app_id: 2").value().app().state() != v1::APP_STATE_FINISHED) FinishAll();
  Restart({});
  const auto patiently = [&](const auto& ask) {
    for (auto answer = ask();; answer = ask()) {
      if (!IsTooBusy(answer.status())) return answer.value();
    }
  };
  EXPECT_EQ(patiently([&] { return RPC(ExplainApp, "app_id: 1"); }).failures(0).text(),
            "2 indexes (3-4) on n1: each exited with status 7");
  const auto first = client()
                         .List<v1::ListAllocationsResponse>(
                             FromText<v1::ListAllocationsRequest>("app_id: 1 page_size: 3"))
                         .value();
  ASSERT_EQ(first.allocations_size(), 10);
  EXPECT_EQ(first.allocations(4).exit_code(), 7);
  // Its second page has the last that only history has, and the first that the core has too.
  const auto page = RPC(ListAllocations, "app_id: 2 page_token: '1000' page_size: 20").value();
  for (int at = 0; at < 20; ++at) EXPECT_EQ(page.allocations(at).id(), 1000 + at);
  EXPECT_EQ(page.next_page_token(), "1020");
  EXPECT_EQ(RPC(ReportUsage, "").value().report().total().allocations(), 201'010);
  EXPECT_EQ(RPC(ListEvents, "filter {app_id: 1}").value().events_size(), 3);
}

TEST_F(History, FindsAppsByEachFilterInPagesAndIsBuiltAgainIfDamaged) {
  for (const char* const whose :
       {"user: 'ana' queue: 'default'", "user: 'ben' queue: 'lab.x'", "user: 'ana' queue: 'lab.x'"})
    ASSERT_TRUE(IsOk(RPC(CancelApp, absl::StrCat("app_id: ", Submit(1, whose).id()))));
  const auto ids = [&](const std::string& filter) {
    std::vector<uint64_t> found;
    for (const auto all = client()
                              .List<v1::ListHistoryResponse>(
                                  FromText<v1::ListHistoryRequest>("page_size: 1 " + filter))
                              .value();
         const v1::App& app : all.apps())
      found.push_back(app.id());
    return found;
  };
  EXPECT_THAT(ids("user: 'ana'"), ElementsAre(3, 1));
  EXPECT_THAT(ids("queue: 'LAB'"), ElementsAre(3, 2));
  EXPECT_THAT(ids("queue: 'la'"), ElementsAre());
  EXPECT_THAT(ids("name: 'job' user: 'ben' states: APP_STATE_CANCELLED"), ElementsAre(2));
  EXPECT_THAT(ids("states: APP_STATE_FAILED"), ElementsAre());
  EXPECT_THAT(ids("until: 1000"), ElementsAre());
  EXPECT_TRUE(Fails(RPC(ListHistory, "states: APP_STATE_RUNNING"), "only finished"));
  StopDaemon();
  ASSERT_TRUE(IsOk(WritePrivateFile(DataPath("history.db"), std::string(5000, 'x'))));
  Restart({});
  EXPECT_THAT(ids(""), ElementsAre(3, 2, 1));
}

// The tables add up whole days in advance, so every period is compared with a plain sum.
TEST(UsageReports, AgreeWithAddingUpEveryRecord) {
  constexpr double kDay = 86'400;
  constexpr double kStart = 20'450 * kDay;
  const ScratchDirectory files;
  const auto indexer = Indexer::Open(files.PathOf("history.db"), 0).value();
  Dice dice(1);
  const auto hours = [&](int most) { return 3600.0 * static_cast<double>(dice.Below(most)); };
  std::vector<v1::UsageRecord> runs(2000);
  std::string records;
  for (uint64_t id = 0; v1::UsageRecord & run : runs) {
    run = FromText<v1::UsageRecord>(absl::StrCat(
        "app_id: 1 attempt: 1 queue: 'root.a' end_reason: END_REASON_COMPLETED user: 'u", ++id % 3,
        "' resources {key: 'gpu' value: 2}"));
    run.set_allocation_id(id);
    run.set_granted(kStart + hours(240));
    run.set_ended(run.granted() + hours(id % 5 == 0 ? 100 : 6));
    AppendPut(records, {RecordKind::kUsage, id}, run);
  }
  for (const uint64_t batch : {1, 2}) ASSERT_TRUE(IsOk(indexer->Add(records, {.batch = batch})));
  const auto history = Database::Open(files.PathOf("history.db")).value();
  for (int trial = 0; trial < 200; ++trial) {
    auto request = FromText<v1::ReportUsageRequest>("user: 'u1' by: 'month' by: 'day'");
    request.set_since(kStart + hours(240));
    request.set_until(request.since() + 3600 + hours(120));
    double expected = 0;
    int count = 0;
    for (const v1::UsageRecord& run : runs) {
      if (run.user() != "u1" || run.granted() >= request.until() || run.ended() < request.since())
        continue;
      expected +=
          2 * (std::min(run.ended(), request.until()) - std::max(run.granted(), request.since())) /
          3600;
      ++count;
    }
    const v1::UsageReport report =
        ReportUsage(request, {*history, {}, absl::Now(), absl::UnixEpoch()}).value();
    double by_day = 0;
    for (const v1::UsageTotal& row : report.usage()) by_day += row.resource_hours().at("gpu");
    ASSERT_EQ(report.total().allocations(), count) << request.DebugString();
    ASSERT_EQ(AmountOf(report.total().resource_hours(), "gpu"), expected);
    ASSERT_EQ(by_day, expected);
  }
}

}  // namespace

}  // namespace fairshare
