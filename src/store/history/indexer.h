// Keeps the tables of history in step with a journal. They hold nothing that the journal does not,
// so they are neither backed up nor replicated, and are built again whenever they cannot be
// trusted.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "fairshare/v1/report.pb.h"
#include "store/history/database.h"
#include "store/journal.h"

namespace fairshare {

inline constexpr const char* kHistoryFile = "history.db";
inline constexpr double kSecondsPerDay = 86'400;

// For one thread at a time.
class Indexer {
 public:
  // Tables that have read beyond `last_known_commit` are of another store.
  static absl::StatusOr<std::unique_ptr<Indexer>> Open(const std::string& path,
                                                       uint64_t last_known_commit);

  explicit Indexer(std::unique_ptr<Database> database) : database_(std::move(database)) {}

  uint64_t last_batch() const { return position_.batch; }
  // Indexes the next megabyte or so, and drops what the journal has erased.
  absl::Status Advance(Journal& journal);
  // The part of that which needs no journal.
  absl::Status Add(absl::string_view records, const HistoryPosition& position);

 private:
  // A day, a user, a queue, encoded labels, and whether the app was then moved.
  using DayKey = std::tuple<int64_t, std::string, std::string, std::string, bool>;

  absl::Status Prepare();
  absl::Status AddRun(absl::string_view value);
  absl::Status AddApp(const v1::App& app, absl::string_view value);
  absl::Status AddAppOfOldRun(const v1::UsageRecord& run);
  absl::Status AddEvent(uint64_t id, absl::string_view value);
  absl::Status WriteDays();
  absl::Status DropBefore(absl::Time since);

  std::unique_ptr<Database> database_;
  HistoryPosition position_;
  absl::Time dropped_before_ = absl::UnixEpoch();
  std::map<DayKey, v1::UsageTotal> days_;  // What the open transaction adds.
};

}  // namespace fairshare
