// Questions to the tables of history.
#include <benchmark/benchmark.h>

#include "google/protobuf/text_format.h"
#include "store/history/indexer.h"
#include "store/history/lookups.h"
#include "store/history/usage_report.h"
#include "support/process.h"

namespace fairshare {

namespace {

constexpr double kYearBegins = 1'767'225'600;
constexpr double kYear = 365 * kSecondsPerDay;

// A year of apps with one allocation each, by 200 users in 20 queues. One in a hundred fails.
Database& YearOf(int64_t apps) {
  static const ScratchDirectory kFiles;
  static std::map<int64_t, std::unique_ptr<Database>> made;
  if (made.contains(apps)) return *made[apps];
  const std::string path = kFiles.PathOf(absl::StrCat(apps));
  const auto indexer = Indexer::Open(path, 0).value();
  std::string records;
  for (int64_t id = 1; id <= apps; ++id) {
    v1::GetAppResponse whole;
    v1::App& app = *whole.mutable_app();
    app.set_id(id);
    app.set_name(absl::StrCat("job", id / 1000));
    app.set_user(absl::StrCat("u", id % 200));
    app.set_queue(absl::StrCat("root.team", id % 4, ".q", id % 20));
    app.set_state(id % 101 == 0 ? v1::APP_STATE_FAILED : v1::APP_STATE_FINISHED);
    app.set_ended(kYearBegins + kYear * static_cast<double>(id) / static_cast<double>(apps));
    v1::UsageRecord run;
    run.set_allocation_id(id);
    run.set_app_id(id);
    run.set_attempt(1);
    run.set_user(app.user());
    run.set_queue(app.queue());
    run.set_granted(app.ended() - static_cast<double>(id % 3600));
    run.set_ended(app.ended());
    run.set_end_reason(v1::END_REASON_COMPLETED);
    (*run.mutable_resources())["gpu"] = 1;
    AppendPut(records, {RecordKind::kEndedApp, app.id()}, whole);
    AppendPut(records, {RecordKind::kUsage, app.id()}, run);
    if (id % 50'000 == 0 || id == apps) indexer->Add(std::exchange(records, {}), {}).IgnoreError();
  }
  return *(made[apps] = Database::Open(path).value());
}

void FindInHistory(benchmark::State& state, const char* filter) {
  Database& history = YearOf(state.range(0));
  v1::ListHistoryRequest request;
  google::protobuf::TextFormat::ParseFromString(filter, &request);
  for ([[maybe_unused]] const auto turn : state) {
    v1::ListHistoryResponse response;
    ListEndedApps(history, request, response).IgnoreError();
    state.counters["found"] = response.apps_size();
  }
}

void ReportFromHistory(benchmark::State& state, const char* question) {
  Database& history = YearOf(state.range(0));
  v1::ReportUsageRequest request;
  google::protobuf::TextFormat::ParseFromString(question, &request);
  for ([[maybe_unused]] const auto turn : state)
    state.counters["allocations"] = static_cast<double>(
        ReportUsage(request, {history, {}, absl::Now(), absl::UnixEpoch()})->total().allocations());
}

void AmongTenMillion(benchmark::internal::Benchmark* row) {
  row->Arg(10'000'000)->Unit(benchmark::kMillisecond)->Iterations(3)->UseRealTime();
}

BENCHMARK_CAPTURE(FindInHistory, latest, "")->Apply(AmongTenMillion);
BENCHMARK_CAPTURE(FindInHistory, user_failed, "user: 'u7' states: APP_STATE_FAILED")
    ->Apply(AmongTenMillion);
BENCHMARK_CAPTURE(FindInHistory, subtree_in_march,
                  "queue: 'team1' since: 1772323200 until: 1775001600")
    ->Apply(AmongTenMillion);
BENCHMARK_CAPTURE(FindInHistory, name, "name: 'job17'")->Apply(AmongTenMillion);
BENCHMARK_CAPTURE(FindInHistory, user_in_wrong_queue, "user: 'u7' queue: 'team0'")
    ->Apply(AmongTenMillion);
BENCHMARK_CAPTURE(ReportFromHistory, month, "month: '2026-06' by: 'queue' by: 'user'")
    ->Apply(AmongTenMillion);
BENCHMARK_CAPTURE(ReportFromHistory, year,
                  "since: 1767230000 until: 1798700000 by: 'month' by: 'user'")
    ->Apply(AmongTenMillion);

}  // namespace

}  // namespace fairshare
