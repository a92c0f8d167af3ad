// A snapshot, and the batches of records that have been appended since, in a Store.
//
//   head                   which snapshot is in force, and the last batch that it includes
//   journal/N              batch N
//   snapshot/G/N           chunk N of snapshot G
//   usage/G/N              the history that compaction G took out of the batches
//
// Compaction writes a whole new snapshot, then the head, and only then erases. So it may be cut off
// at any step, and it needs nothing of the store but single atomic writes.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "store/records.h"
#include "store/store.h"

namespace fairshare {

// Which archived usage records are kept. The oldest go first.
struct UsageKept {
  absl::Time since = absl::InfinitePast();
  uint64_t bytes = ~uint64_t{0};
};

struct HistoryPosition {
  std::string archive;  // The next key there.
  uint64_t batch = 0;   // The last that has been read.
};

// One thread may append while others compact, read or copy.
class Journal {
 public:
  using RecordVisitor = absl::FunctionRef<absl::Status(const RecordKey&, absl::string_view)>;
  using EntrySink = absl::FunctionRef<absl::Status(const StoreEntry&)>;

  explicit Journal(Store& store) : store_(store) {}

  // Must come first. Visits the latest value of every key, and refuses a store with anything wrong
  // or missing.
  absl::Status Load(RecordVisitor visit);

  // For a reader of a store that another process writes: visits the records that have been appended
  // since Load or the last call. If it fails, as when they have been compacted away, load again.
  absl::Status Follow(ChangeVisitor visit);

  // On disk when it returns.
  absl::Status Append(absl::string_view records);
  // The number of the last batch.
  uint64_t last() const { return last_; }

  bool has_batches() const { return journal_bytes_ > 0; }
  // True once the batches far outweigh the snapshot, so the cost for each record stays constant.
  bool WantsCompaction() const;
  // `now` dates the usage records that it archives.
  absl::Status Compact(absl::Time now = absl::Now(), const UsageKept& kept = {});

  // As Load, at any later time.
  absl::Status Read(RecordVisitor visit);
  // Appends some of the archived kinds of records that follow `position`, and moves it on. All have
  // been read once its batch is the last. A compaction between two calls makes some come twice.
  absl::Status ReadHistory(HistoryPosition& position, std::string& records);
  // Those from before this time may have been erased.
  absl::Time usage_complete_since() const { return absl::FromUnixSeconds(complete_since_); }
  // Visits the entries of a freshly compacted store that holds what this one holds now. Compaction
  // waits meanwhile. The copy has `amendments` as its one batch.
  absl::Status Copy(EntrySink visit, absl::string_view amendments = "");

 private:
  struct Head {
    uint64_t generation = 0;
    uint64_t chunks = 0;
    uint64_t through = 0;
    uint64_t archive_bytes = 0;
    int64_t usage_complete_since = 0;
  };

  static StoreEntry EntryOf(const Head& head);
  absl::Status ReadHead();
  absl::Status CheckStillHasLast();
  absl::Status Fold(uint64_t through, RecordVisitor visit, size_t& journal_bytes);
  absl::Status WriteSnapshot(absl::Time now, Head& next, size_t& folded_bytes, EntrySink sink);
  absl::Status EraseOldUsage(const UsageKept& kept);
  absl::Status Erase(const std::string& from, const std::string& to, bool scrub = false);
  void NoteSecrets(const RecordKey& key, std::optional<absl::string_view> value);

  Store& store_;
  std::mutex snapshot_mutex_;  // Guards head_, and keeps what it names from being erased.
  Head head_;
  std::string last_checksum_;     // Of the last batch that Load or Follow read.
  bool saw_environment_ = false;  // In what the next compaction erases, which is then scrubbed.
  std::atomic<uint64_t> last_ = 0;
  std::atomic<int64_t> complete_since_ =
      0;  // As in the head, for readers that must not wait for a compaction.
  std::atomic<size_t> journal_bytes_ = 0;
  std::atomic<size_t> snapshot_bytes_ = 0;
};

}  // namespace fairshare
