#include "store/history/indexer.h"

#include <unistd.h>

#include <cmath>

#include "api/specs.h"
#include "api/to_proto.h"
#include "base/duration.h"
#include "base/queue_path.h"
#include "fairshare/store/v1/records.pb.h"
#include "store/history/lookups.h"
#include "store/history/usage_report.h"

namespace fairshare {

namespace {

// `runs` has a usage record for each allocation and leaf. Those that lie within one day are also
// added up in `days`, so a report reads only the others and the days at its two ends.
constexpr const char* kTables = R"(
  PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536; PRAGMA journal_size_limit = 16777216;
  BEGIN;
  CREATE TABLE IF NOT EXISTS position (only INTEGER PRIMARY KEY, archive TEXT, batch INTEGER);
  CREATE TABLE IF NOT EXISTS queues (path TEXT PRIMARY KEY) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS apps (id INTEGER PRIMARY KEY, user TEXT, queue TEXT, name TEXT, state INTEGER, ended REAL, record BLOB);
  CREATE INDEX IF NOT EXISTS apps_by_name ON apps (name, state, ended, id, user, queue);
  CREATE INDEX IF NOT EXISTS apps_by_user ON apps (user, state, ended, id, queue);
  CREATE INDEX IF NOT EXISTS apps_by_queue ON apps (queue, state, ended, id);
  CREATE INDEX IF NOT EXISTS apps_by_state ON apps (state, ended, id);
  CREATE TABLE IF NOT EXISTS runs (app INTEGER, allocation INTEGER, since REAL, until REAL, spans INTEGER, failed INTEGER, record BLOB);
  CREATE UNIQUE INDEX IF NOT EXISTS runs_by_app ON runs (app, allocation, since);
  CREATE INDEX IF NOT EXISTS runs_by_end ON runs (spans, until);
  CREATE INDEX IF NOT EXISTS runs_that_failed ON runs (app) WHERE failed;
  CREATE TABLE IF NOT EXISTS uses (app INTEGER PRIMARY KEY, record BLOB, gpu_seconds REAL);
  CREATE TABLE IF NOT EXISTS days (day INTEGER, user TEXT, queue TEXT, labels BLOB, moved INTEGER, record BLOB,
                                   PRIMARY KEY (day, user, queue, labels, moved)) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, type INTEGER, app INTEGER, claimant INTEGER, node TEXT, record BLOB);
  CREATE INDEX IF NOT EXISTS events_by_type ON events (type);
  CREATE INDEX IF NOT EXISTS events_by_app ON events (app) WHERE app != 0;
  CREATE INDEX IF NOT EXISTS events_by_claimant ON events (claimant) WHERE claimant != 0;
  CREATE INDEX IF NOT EXISTS events_by_node ON events (node) WHERE node != '';
  COMMIT)";

absl::Status Unreadable() {
  return absl::DataLossError("the store is damaged: a record of history cannot be read");
}

bool ParseView(absl::string_view bytes, google::protobuf::MessageLite& message) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

int64_t DayOf(double time) { return static_cast<int64_t>(std::floor(time / kSecondsPerDay)); }

// A map has no set order, and this is part of a key.
std::string EncodedLabels(const v1::UsageRecord& run) {
  std::string encoded;
  if (!run.labels().empty())
    Wire(encoded).Texts(v1::UsageRecord::kLabelsFieldNumber, ToMap(run.labels()));
  return encoded;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Indexer>> Indexer::Open(const std::string& path,
                                                       uint64_t last_known_commit) {
  const auto open = [&]() -> absl::StatusOr<std::unique_ptr<Indexer>> {
    ASSIGN_OR_RETURN(std::unique_ptr<Database> database, Database::Open(path));
    auto indexer = std::make_unique<Indexer>(std::move(database));
    RETURN_IF_ERROR(indexer->Prepare());
    if (indexer->last_batch() > last_known_commit) return absl::DataLossError("");
    return indexer;
  };
  if (absl::StatusOr<std::unique_ptr<Indexer>> indexer = open();
      !absl::IsDataLoss(indexer.status()))
    return indexer;
  for (const char* const suffix : {"-wal", "-shm", ""}) unlink((path + suffix).c_str());
  return open();
}

absl::Status Indexer::Prepare() {
  RETURN_IF_ERROR(database_->Script(kTables));
  return database_->Run("SELECT archive, batch FROM position", {}, [&](const Database::Row& row) {
    position_ = {std::string(row.Bytes(0)), static_cast<uint64_t>(row.Integer(1))};
    return false;
  });
}

absl::Status Indexer::Advance(Journal& journal) {
  HistoryPosition next = position_;
  std::string records;
  RETURN_IF_ERROR(journal.ReadHistory(next, records));
  RETURN_IF_ERROR(Add(records, next));
  return DropBefore(journal.usage_complete_since());
}

absl::Status Indexer::Add(absl::string_view records, const HistoryPosition& position) {
  RETURN_IF_ERROR(database_->Script("BEGIN IMMEDIATE"));
  absl::Status status =
      ForEachRecord(records, [&](const RecordKey& key, std::optional<absl::string_view> stored) {
        const absl::string_view value = stored.value_or("");
        if (key.kind == RecordKind::kUsage) return AddRun(value);
        if (key.kind == RecordKind::kEvent) return AddEvent(key.id, value);
        v1::GetAppResponse whole;
        return ParseView(value, whole) ? AddApp(whole.app(), value) : Unreadable();
      });
  status.Update(WriteDays());
  status.Update(database_->Run("REPLACE INTO position VALUES (0, ?, ?)",
                               {position.archive, static_cast<int64_t>(position.batch)}));
  status.Update(database_->Script(status.ok() ? "COMMIT" : "ROLLBACK"));
  if (status.ok()) position_ = position;
  return status;
}

absl::Status Indexer::AddRun(absl::string_view value) {
  v1::UsageRecord run;
  store::v1::PrivateUsage hidden;
  if (!ParseView(value, run)) return Unreadable();
  const bool is_old = run.attempt() == 0;
  const bool failed = (IsFailure(run.end_reason()) || run.given_up()) &&
                      (is_old || (ParseView(value, hidden) && hidden.is_last()));
  const double since = BilledFrom(run);
  const bool spans = DayOf(since) != DayOf(run.ended());
  RETURN_IF_ERROR(
      database_->Run("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)",
                     {static_cast<int64_t>(run.app_id()), static_cast<int64_t>(run.allocation_id()),
                      since, run.ended(), int64_t{spans}, int64_t{failed}, Database::Blob{value}}));
  if (!database_->changed()) return absl::OkStatus();
  if (!spans)
    AddHours(run, run.ended() - since,
             days_[{DayOf(since), run.user(), run.queue(), EncodedLabels(run), WasMoved(run)}]);
  if (is_old && !WasMoved(run)) return AddAppOfOldRun(run);
  if (!run.has_use()) return absl::OkStatus();
  ASSIGN_OR_RETURN(UseSum sum, UseOf(*database_, run.app_id()));
  sum.Add(run.use(), run.ended() - run.granted());
  return database_->Run("REPLACE INTO uses VALUES (?, ?, ?)",
                        {static_cast<int64_t>(run.app_id()),
                         Database::Blob{sum.use.SerializeAsString()}, sum.gpu_seconds});
}

absl::Status Indexer::AddApp(const v1::App& app, absl::string_view value) {
  const std::string queue = QueueKey(app.queue());
  RETURN_IF_ERROR(database_->Run("INSERT OR IGNORE INTO queues VALUES (?)", {queue}));
  return database_->Run("REPLACE INTO apps VALUES (?, ?, ?, ?, ?, ?, ?)",
                        {static_cast<int64_t>(app.id()), app.user(), queue, app.name(),
                         int64_t{app.state()}, app.ended(), Database::Blob{value}});
}

// Up to format 3 an app leaves nothing behind but the records of its allocations.
absl::Status Indexer::AddAppOfOldRun(const v1::UsageRecord& run) {
  v1::GetAppResponse whole = FindEndedApp(*database_, run.app_id()).value_or(v1::GetAppResponse());
  if (!whole.requests().empty()) return absl::OkStatus();
  v1::App& app = *whole.mutable_app();
  app.set_id(run.app_id());
  app.set_name(run.app());
  app.set_user(run.user());
  app.set_queue(run.queue());
  app.set_started(app.has_started() ? std::min(app.started(), run.granted()) : run.granted());
  app.set_submitted(app.started());
  app.set_ended(std::max(app.ended(), run.ended()));
  *app.mutable_resources() = run.resources();
  if (app.nodes_size() < limits::kPageSize && std::ranges::count(app.nodes(), run.node()) == 0)
    app.add_nodes(run.node());
  if (IsFailure(run.end_reason())) {
    app.set_failed(app.failed() + 1);
    app.set_failure(run.end_reason());
    app.set_exit_code(run.exit_code());
  } else if (run.end_reason() == v1::END_REASON_CANCELLED) {
    app.set_cancelled(app.cancelled() + 1);
  } else if (!IsLoss(static_cast<EndReason>(run.end_reason()))) {
    app.set_finished(app.finished() + 1);
  }
  app.set_state(app.failed() > 0 ? v1::APP_STATE_FAILED : v1::APP_STATE_FINISHED);
  if (app.cancelled() > 0) app.set_state(v1::APP_STATE_CANCELLED);
  return AddApp(app, whole.SerializeAsString());
}

absl::Status Indexer::AddEvent(uint64_t id, absl::string_view value) {
  v1::Event event;
  if (!ParseView(value, event)) return Unreadable();
  return database_->Run(
      "INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?)",
      {static_cast<int64_t>(id), int64_t{event.type()}, static_cast<int64_t>(event.app_id()),
       static_cast<int64_t>(event.notice().for_app_id()), event.node(), Database::Blob{value}});
}

absl::Status Indexer::WriteDays() {
  for (auto& entry : std::exchange(days_, {})) {
    const auto& [day, user, queue, labels, moved] = entry.first;
    std::vector<Database::Value> values = {day, user, queue, Database::Blob{labels},
                                           int64_t{moved}};
    RETURN_IF_ERROR(database_->Run(
        "SELECT record FROM days WHERE (day, user, queue, labels, moved) = (?, ?, ?, ?, ?)", values,
        [&](const Database::Row& row) {
          if (v1::UsageTotal earlier; row.Parse(0, earlier)) AddTotal(earlier, entry.second);
          return false;
        }));
    const std::string total = entry.second.SerializeAsString();
    values.emplace_back(Database::Blob{total});
    RETURN_IF_ERROR(database_->Run("REPLACE INTO days VALUES (?, ?, ?, ?, ?, ?)", values));
  }
  return absl::OkStatus();
}

absl::Status Indexer::DropBefore(absl::Time since) {
  if (since <= dropped_before_) return absl::OkStatus();
  constexpr const char* kOfEndedApps =
      "DELETE FROM uses WHERE app IN (SELECT id FROM apps WHERE state IN (3, 4, 5) AND ended < ?)";
  for (const char* const sql :
       {kOfEndedApps, "DELETE FROM apps WHERE state IN (3, 4, 5) AND ended < ?",
        "DELETE FROM runs WHERE spans IN (0, 1) AND until < ?",
        "DELETE FROM days WHERE day < ? / 86400 - 1",
        "DELETE FROM events WHERE id < CAST(? * 1000000 AS INTEGER)"})
    RETURN_IF_ERROR(database_->Run(sql, {UnixSeconds(since)}));
  dropped_before_ = since;
  return absl::OkStatus();
}

}  // namespace fairshare
