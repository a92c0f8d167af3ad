#include "server/archive.h"

#include "base/status.h"
#include "base/stopwatch.h"

namespace fairshare {

namespace {

constexpr absl::Duration kLongestCatchingUp = absl::Seconds(10);
constexpr size_t kMostWaitingReads = 256;

absl::Status ArchiveIsClosed() { return absl::UnavailableError("the daemon is stopping"); }

}  // namespace

void Archive::Start(WithJournal with_journal) {
  with_journal_ = std::move(with_journal);
  threads_.emplace_back([this] { IndexInBackground(); });
  for (int worker = 0; worker < 2; ++worker) threads_.emplace_back([this] { Work(); });
}

void Archive::Stop() {
  std::unique_lock lock(mutex_);
  if (!stopping_.HasBeenNotified()) stopping_.Notify();
  const std::map<const void*, Waiting> left = std::exchange(waiting_, {});
  lock.unlock();
  posted_.notify_all();
  threads_.clear();
  for (const auto& [caller, reads] : left) {
    for (const auto& [read, done] : reads) done(ArchiveIsClosed());
  }
}

absl::StatusOr<bool> Archive::IndexSome(Journal& journal, uint64_t through) {
  const std::lock_guard lock(indexing_);
  if (indexer_ == nullptr) {
    ASSIGN_OR_RETURN(indexer_, Indexer::Open(path_, std::min(last_known_commit_, journal.last())));
  }
  if (indexer_->last_batch() < through) RETURN_IF_ERROR(indexer_->Advance(journal));
  return indexer_->last_batch() >= through;
}

// It rests for most of the time, so a burst of grants keeps the processor and is indexed
// afterwards.
void Archive::IndexInBackground() {
  constexpr int kRestPerWork = 9;
  for (absl::Duration rest = absl::Seconds(1); !stopping_.WaitForNotificationWithTimeout(rest);) {
    const Stopwatch watch;
    bool is_behind = false;
    with_journal_([&](Journal& journal) {
      is_behind = !IndexSome(journal, journal.last()).value_or(true);
      return absl::OkStatus();
    }).IgnoreError();
    rest = std::max(kRestPerWork * watch.elapsed(),
                    is_behind ? absl::ZeroDuration() : absl::Seconds(1));
  }
}

absl::Status Archive::Read(const HistoryRead& read) {
  if (!with_journal_) return absl::UnavailableError("the daemon is starting");
  absl::Time complete_since;
  RETURN_IF_ERROR(with_journal_([&](Journal& journal) {
    const uint64_t through = journal.last();
    for (const Stopwatch watch; watch.elapsed() < kLongestCatchingUp;) {
      if (stopping_.HasBeenNotified()) return ArchiveIsClosed();
      ASSIGN_OR_RETURN(const bool has_all, IndexSome(journal, through));
      complete_since = journal.usage_complete_since();
      if (has_all) return absl::OkStatus();
    }
    return TooBusy("the daemon is still indexing its history");
  }));
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> history, Database::Open(path_));
  // One transaction, so that all its statements see the same.
  RETURN_IF_ERROR(history->Script("BEGIN"));
  return read(*history, complete_since);
}

void Archive::Post(const void* caller, HistoryRead read, Done done) {
  std::unique_lock lock(mutex_);
  const bool is_closed = stopping_.HasBeenNotified();
  if (is_closed || waiting_[caller].size() >= kMostWaitingReads) {
    lock.unlock();
    done(is_closed ? ArchiveIsClosed()
                   : TooBusy("the caller has the limit of ", kMostWaitingReads,
                             " calls waiting for history"));
    return;
  }
  waiting_[caller].emplace_back(std::move(read), std::move(done));
  posted_.notify_one();
}

void Archive::Work() {
  while (true) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [&] { return stopping_.HasBeenNotified() || !waiting_.empty(); });
    if (waiting_.empty()) return;
    auto next = waiting_.upper_bound(served_last_);
    if (next == waiting_.end()) next = waiting_.begin();
    served_last_ = next->first;
    const auto [read, done] = std::move(next->second.front());
    next->second.pop_front();
    if (next->second.empty()) waiting_.erase(next);
    lock.unlock();
    done(Read(read));
  }
}

}  // namespace fairshare
