// History, for the services: it keeps the tables up to date, and reads them away from the loop.
// Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "absl/synchronization/notification.h"
#include "store/history/indexer.h"

namespace fairshare {

// It sees all that was stored before it was asked for. `complete_since` is when the tables begin.
using HistoryRead = std::function<absl::Status(Database& history, absl::Time complete_since)>;

class Archive {
 public:
  using WithJournal = std::function<absl::Status(absl::FunctionRef<absl::Status(Journal&)>)>;
  using Done = std::function<void(const absl::Status&)>;

  Archive(std::string path, uint64_t last_known_commit)
      : path_(std::move(path)), last_known_commit_(last_known_commit) {}
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive() { Stop(); }

  void Start(WithJournal with_journal);
  // Fails what still waits.
  void Stop();

  // On the caller's thread.
  absl::Status Read(const HistoryRead& read);
  // On a thread of its own. Callers take turns, and each may have only so many waiting.
  void Post(const void* caller, HistoryRead read, Done done);

 private:
  using Waiting = std::deque<std::pair<HistoryRead, Done>>;

  // Returns whether it has reached that batch.
  absl::StatusOr<bool> IndexSome(Journal& journal, uint64_t through);
  void IndexInBackground();
  void Work();

  const std::string path_;
  const uint64_t last_known_commit_;
  WithJournal with_journal_;
  std::mutex indexing_;
  std::unique_ptr<Indexer> indexer_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::map<const void*, Waiting> waiting_;
  const void* served_last_ = nullptr;
  absl::Notification stopping_;
  std::vector<std::jthread> threads_;
};

}  // namespace fairshare
