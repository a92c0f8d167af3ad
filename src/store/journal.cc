#include "store/journal.h"

#include <zlib.h>

#include <algorithm>
#include <deque>
#include <new>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/text.h"
#include "fairshare/store/v1/records.pb.h"
#include "store/latest_records.h"

namespace fairshare {
namespace {

constexpr const char* kHeadKey = "head";
constexpr uint64_t kNoEnd = ~uint64_t{0};
// A commit may have to wait for one chunk to be written.
constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr size_t kLeastWorthCompacting = size_t{1} << 20;
constexpr size_t kBatchesPerSnapshot = 3;
constexpr size_t kChecksumBytes = 8;

std::string BatchKey(uint64_t number) { return absl::StrFormat("journal/%016x", number); }
std::string ChunkKey(uint64_t generation, uint64_t number) {
  return absl::StrFormat("snapshot/%016x/%016x", generation, number);
}

std::string UsageKey(uint64_t generation, uint64_t number) {
  return absl::StrFormat("usage/%016x/%016x", generation, number);
}

// An archived chunk: its date in seconds and its size, as 16 hex digits each, then a zlib stream.
constexpr size_t kHexDigits = 16;

const Bytef* BytesOf(absl::string_view text) { return reinterpret_cast<const Bytef*>(text.data()); }

std::string Archived(absl::Time now, const std::string& records) {
  uLongf size = compressBound(records.size());
  std::string packed(size, '\0');
  // With that much room, it fails only for want of memory.
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size, BytesOf(records), records.size(),
                Z_BEST_SPEED) != Z_OK)
    throw std::bad_alloc();
  packed.resize(size);
  return absl::StrFormat("%016x%016x%s", absl::ToUnixSeconds(now) + 1, records.size(), packed);
}

uint64_t HexAt(absl::string_view payload, size_t position) {
  uint64_t number = 0;
  return absl::SimpleHexAtoi(absl::ClippedSubstr(payload, position, kHexDigits), &number) ? number
                                                                                          : 0;
}

absl::Time DateOf(absl::string_view archived) {
  return absl::FromUnixSeconds(static_cast<int64_t>(HexAt(archived, 0)));
}

absl::Status Damaged(absl::string_view key, absl::string_view how) {
  return absl::DataLossError(
      absl::StrCat("the store is damaged: the entry ", Quoted(key), " ", how));
}

// SQLite checks its structure but not its contents. The key is included, so an entry in the wrong
// place is noticed too.
std::string Checksum(absl::string_view key, absl::string_view payload) {
  uLong crc = 0;
  for (const absl::string_view part : {key, payload}) {
    if (!part.empty()) crc = crc32_z(crc, BytesOf(part), part.size());
  }
  return absl::StrFormat("%08x", crc);
}

StoreEntry Checked(const std::string& key, absl::string_view payload) {
  return {key, absl::StrCat(Checksum(key, payload), payload)};
}

absl::string_view PayloadOf(const StoreEntry& entry) {
  return absl::ClippedSubstr(entry.value, kChecksumBytes);
}

absl::Status Verify(const StoreEntry& entry) {
  return entry.value.starts_with(Checksum(entry.key, PayloadOf(entry)))
             ? absl::OkStatus()
             : Damaged(entry.key, "fails its checksum");
}

// Appends the records of an archived chunk.
absl::Status Unpack(const StoreEntry& entry, std::string& records) {
  RETURN_IF_ERROR(Verify(entry));
  const absl::string_view packed = absl::ClippedSubstr(PayloadOf(entry), 2 * kHexDigits);
  const size_t start = records.size();
  uLongf size = HexAt(PayloadOf(entry), kHexDigits);
  records.resize(start + size);
  if (uncompress(reinterpret_cast<Bytef*>(&records[start]), &size, BytesOf(packed),
                 packed.size()) != Z_OK ||
      start + size != records.size())
    return Damaged(entry.key, "cannot be unpacked");
  return absl::OkStatus();
}

// Checks each entry in [from, to) before `visit` may take it.
absl::Status Scan(Store& store, std::string from, const std::string& to,
                  absl::FunctionRef<absl::Status(StoreEntry&)> visit) {
  while (true) {
    ASSIGN_OR_RETURN(std::vector<StoreEntry> entries, store.Read(from, to));
    if (entries.empty()) return absl::OkStatus();
    from = entries.back().key + " ";
    for (StoreEntry& entry : entries) {
      RETURN_IF_ERROR(Verify(entry));
      RETURN_IF_ERROR(visit(entry));
    }
  }
}

// The same for entries that are numbered from `next`, which ends up one past the last.
template <typename KeyOf>
absl::Status ScanNumbered(Store& store, const KeyOf& key_of, uint64_t& next, uint64_t end,
                          absl::FunctionRef<absl::Status(StoreEntry&)> visit) {
  RETURN_IF_ERROR(Scan(store, key_of(next), key_of(end), [&](StoreEntry& entry) {
    return entry.key == key_of(next++) ? visit(entry) : Damaged(key_of(next - 1), "is missing");
  }));
  return end == kNoEnd || next == end ? absl::OkStatus() : Damaged(key_of(next), "is missing");
}

}  // namespace

void Journal::NoteSecrets(const RecordKey& key, std::optional<absl::string_view> value) {
  saw_environment_ |= key.kind == RecordKind::kEnvironment;
  if (saw_environment_ || key.kind != RecordKind::kRequest || !value) return;
  // Up to format 3, a request has its environment in it.
  v1::Request parsed;
  saw_environment_ = parsed.ParseFromArray(value->data(), static_cast<int>(value->size())) &&
                     !parsed.command().environment().empty();
}

absl::Status Journal::ReadHead() {
  head_ = {};
  return Scan(store_, kHeadKey, BatchKey(0), [&](StoreEntry& entry) {
    store::v1::Head head;
    if (!head.ParseFromString(std::string(PayloadOf(entry))))
      return Damaged(entry.key, "cannot be read");
    head_ = {head.generation(), head.chunks(), head.through(), head.archive_bytes(),
             head.usage_complete_since()};
    complete_since_ = head_.usage_complete_since;
    return absl::OkStatus();
  });
}

// Only the batches are held in memory; the snapshot streams past them.
absl::Status Journal::Fold(uint64_t through, RecordVisitor visit, size_t& journal_bytes) {
  using Value = std::optional<absl::string_view>;
  std::deque<StoreEntry> batches;
  LatestRecords latest;
  uint64_t next = head_.through + 1;
  RETURN_IF_ERROR(ScanNumbered(
      store_, BatchKey, next, through == kNoEnd ? kNoEnd : through + 1, [&](StoreEntry& entry) {
        const absl::string_view records = PayloadOf(batches.emplace_back(std::move(entry)));
        journal_bytes += records.size();
        return ForEachRecord(records, [&](const RecordKey& key, Value value) {
          // Each is written once, so it need not be held to see whether another follows.
          if (IsArchived(key.kind) && value) return visit(key, *value);
          NoteSecrets(key, value);
          latest.Set(key, value);
          return absl::OkStatus();
        });
      }));
  if (through == kNoEnd) {
    last_ = next - 1;
    last_checksum_ = batches.empty() ? "" : batches.back().value.substr(0, kChecksumBytes);
  }

  next = 0;
  size_t snapshot_bytes = 0;
  const auto chunk_key = [&](uint64_t number) { return ChunkKey(head_.generation, number); };
  RETURN_IF_ERROR(ScanNumbered(store_, chunk_key, next, head_.chunks, [&](StoreEntry& chunk) {
    snapshot_bytes += chunk.value.size();
    return ForEachRecord(PayloadOf(chunk), [&](const RecordKey& key, Value value) {
      NoteSecrets(key, value);
      return value && !latest.Has(key) ? visit(key, *value) : absl::OkStatus();
    });
  }));
  snapshot_bytes_ = snapshot_bytes;
  return latest.VisitPresent(visit);
}

absl::Status Journal::Load(RecordVisitor visit) {
  const std::lock_guard lock(snapshot_mutex_);
  RETURN_IF_ERROR(ReadHead());
  if (head_.generation == 0) {
    // Without a head, chunks can only be from a first compaction, whose batches are all still
    // there.
    ASSIGN_OR_RETURN(const auto chunks, store_.Read(ChunkKey(0, 0), UsageKey(kNoEnd, 0)));
    ASSIGN_OR_RETURN(const auto first_batch, store_.Read(BatchKey(1), BatchKey(2)));
    if (!chunks.empty() && first_batch.empty()) return Damaged(kHeadKey, "is missing");
  }
  size_t journal_bytes = 0;
  RETURN_IF_ERROR(Fold(kNoEnd, visit, journal_bytes));
  journal_bytes_ = journal_bytes;
  return absl::OkStatus();
}

// A store that was restored under a follower may end earlier than it did, or differently.
absl::Status Journal::CheckStillHasLast() {
  ASSIGN_OR_RETURN(const auto found, store_.Read(BatchKey(last_), BatchKey(last_ + 1)));
  if (!found.empty() && found.front().value.starts_with(last_checksum_)) return absl::OkStatus();
  RETURN_IF_ERROR(ReadHead());
  if (found.empty() && head_.through == last_) return absl::OkStatus();
  return absl::AbortedError("the journal was compacted or replaced meanwhile");
}

absl::Status Journal::Follow(ChangeVisitor visit) {
  const std::lock_guard lock(snapshot_mutex_);
  const uint64_t generation = head_.generation;
  RETURN_IF_ERROR(CheckStillHasLast());
  uint64_t next = last_ + 1;
  RETURN_IF_ERROR(ScanNumbered(store_, BatchKey, next, kNoEnd, [&](StoreEntry& entry) {
    RETURN_IF_ERROR(ForEachRecord(PayloadOf(entry), visit));
    journal_bytes_ += entry.value.size() - kChecksumBytes;
    last_checksum_ = entry.value.substr(0, kChecksumBytes);
    ++last_;
    return absl::OkStatus();
  }));
  // Only after the batches, as finding none could mean that all have just been erased.
  RETURN_IF_ERROR(ReadHead());
  if (head_.through > last_) return absl::AbortedError("the journal was compacted meanwhile");
  if (head_.generation == generation) return absl::OkStatus();
  // Estimates, which only time the next compaction.
  journal_bytes_ = last_ - head_.through;
  snapshot_bytes_ = head_.chunks * kChunkBytes;
  return absl::OkStatus();
}

absl::Status Journal::Append(absl::string_view records) {
  const StoreEntry entry = Checked(BatchKey(last_ + 1), records);
  RETURN_IF_ERROR(store_.Put(entry.key, entry.value));
  journal_bytes_ += records.size();
  ++last_;
  return absl::OkStatus();
}

bool Journal::WantsCompaction() const {
  return journal_bytes_ >
         std::max<size_t>(kLeastWorthCompacting, kBatchesPerSnapshot * snapshot_bytes_);
}

absl::Status Journal::Erase(const std::string& from, const std::string& to, bool scrub) {
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, store_.EraseSome(from, to, scrub));
  }
  return absl::OkStatus();
}

// The head comes last.
absl::Status Journal::WriteSnapshot(absl::Time now, Head& next, size_t& folded_bytes,
                                    EntrySink sink) {
  next = {.generation = head_.generation + 1,
          .through = last_,
          .archive_bytes = head_.archive_bytes,
          .usage_complete_since = head_.usage_complete_since};
  std::string chunk;
  const auto flush = [&] {
    return sink(Checked(ChunkKey(next.generation, next.chunks++), std::exchange(chunk, {})));
  };
  std::string usage;
  uint64_t archived = 0;
  const auto archive = [&] {
    const StoreEntry entry =
        Checked(UsageKey(next.generation, archived++), Archived(now, std::exchange(usage, {})));
    next.archive_bytes += entry.value.size();
    return sink(entry);
  };
  const auto add = [&](const RecordKey& key, absl::string_view value) {
    AppendPut(IsArchived(key.kind) ? usage : chunk, key, value);
    if (usage.size() >= kChunkBytes) return archive();
    return chunk.size() < kChunkBytes ? absl::OkStatus() : flush();
  };
  RETURN_IF_ERROR(Fold(next.through, add, folded_bytes));
  RETURN_IF_ERROR(flush());
  if (!usage.empty()) RETURN_IF_ERROR(archive());
  return sink(EntryOf(next));
}

StoreEntry Journal::EntryOf(const Head& head) {
  store::v1::Head stored;
  stored.set_generation(head.generation);
  stored.set_chunks(head.chunks);
  stored.set_through(head.through);
  stored.set_archive_bytes(head.archive_bytes);
  stored.set_usage_complete_since(head.usage_complete_since);
  return Checked(kHeadKey, stored.SerializeAsString());
}

absl::Status Journal::Compact(absl::Time now, const UsageKept& kept) {
  const std::lock_guard lock(snapshot_mutex_);
  // Chunks with neither a head nor a batch would look like a damaged store.
  if (last_ == 0) return absl::OkStatus();
  // An earlier attempt may have been cut off.
  RETURN_IF_ERROR(Erase(ChunkKey(head_.generation + 1, 0), ChunkKey(kNoEnd, 0), /*scrub=*/true));
  RETURN_IF_ERROR(Erase(UsageKey(head_.generation + 1, 0), UsageKey(kNoEnd, 0)));
  RETURN_IF_ERROR(EraseOldUsage(kept));
  Head next;
  size_t folded = 0;
  size_t written = 0;

  RETURN_IF_ERROR(WriteSnapshot(now, next, folded, [&](const StoreEntry& entry) {
    if (entry.key.starts_with("snapshot")) written += entry.value.size();
    return store_.Put(entry.key, entry.value);
  }));
  head_ = next;
  // After Follow the count is an estimate, which may be too low.
  journal_bytes_ -= std::min<size_t>(folded, journal_bytes_);
  snapshot_bytes_ = written;

  const bool scrub = std::exchange(saw_environment_, false);
  RETURN_IF_ERROR(Erase(BatchKey(0), BatchKey(next.through + 1), scrub));
  return Erase(ChunkKey(0, 0), ChunkKey(next.generation, 0), scrub);
}

absl::Status Journal::EraseOldUsage(const UsageKept& kept) {
  while (true) {
    ASSIGN_OR_RETURN(const std::vector<StoreEntry> oldest,
                     store_.Read(UsageKey(0, 0), UsageKey(kNoEnd, 0)));
    if (oldest.empty()) head_.archive_bytes = 0;
    auto first_kept = oldest.begin();
    for (; first_kept != oldest.end() &&
           (DateOf(PayloadOf(*first_kept)) < kept.since || head_.archive_bytes > kept.bytes);
         ++first_kept)
      head_.archive_bytes -= std::min(head_.archive_bytes, first_kept->value.size());
    if (first_kept == oldest.begin()) return absl::OkStatus();
    complete_since_ = head_.usage_complete_since =
        absl::ToUnixSeconds(DateOf(PayloadOf(first_kept[-1])));
    // If this is cut off, a count that is too low keeps too much. One too high would erase again.
    const StoreEntry head = EntryOf(head_);
    RETURN_IF_ERROR(store_.Put(head.key, head.value));
    RETURN_IF_ERROR(Erase(UsageKey(0, 0), first_kept[-1].key + " "));
    if (first_kept != oldest.end()) return absl::OkStatus();
  }
}

absl::Status Journal::Read(RecordVisitor visit) {
  const std::lock_guard lock(snapshot_mutex_);
  size_t folded = 0;
  return Fold(last_, visit, folded);
}

absl::Status Journal::ReadHistory(HistoryPosition& position, std::string& records) {
  const std::lock_guard lock(snapshot_mutex_);
  const std::string end = UsageKey(head_.generation + 1, 0);
  if (position.batch < head_.through) {
    ASSIGN_OR_RETURN(const std::vector<StoreEntry> chunks,
                     store_.Read(std::max(position.archive, UsageKey(0, 0)), end));
    for (const StoreEntry& chunk : chunks) RETURN_IF_ERROR(Unpack(chunk, records));
    position = chunks.empty() ? HistoryPosition{end, head_.through}
                              : HistoryPosition{chunks.back().key + " ", position.batch};
    return absl::OkStatus();
  }
  position.archive = end;
  ASSIGN_OR_RETURN(const std::vector<StoreEntry> batches,
                   store_.Read(BatchKey(position.batch + 1), BatchKey(last_ + 1)));
  if (batches.empty() && position.batch < last_)
    return Damaged(BatchKey(position.batch + 1), "is missing");
  for (const StoreEntry& batch : batches) {
    RETURN_IF_ERROR(Verify(batch));
    RETURN_IF_ERROR(ForEachRecord(
        PayloadOf(batch), [&](const RecordKey& key, std::optional<absl::string_view> value) {
          if (IsArchived(key.kind) && value) AppendPut(records, key, *value);
          return absl::OkStatus();
        }));
    ++position.batch;
  }
  return absl::OkStatus();
}

absl::Status Journal::Copy(EntrySink visit, absl::string_view amendments) {
  const std::lock_guard lock(snapshot_mutex_);
  Head next;
  size_t folded = 0;
  uint64_t archive_bytes = 0;
  RETURN_IF_ERROR(
      Scan(store_, UsageKey(0, 0), UsageKey(head_.generation + 1, 0), [&](StoreEntry& entry) {
        archive_bytes += entry.value.size();
        return visit(entry);
      }));
  head_.archive_bytes = archive_bytes;
  return WriteSnapshot(absl::Now(), next, folded, [&](const StoreEntry& entry) {
    // Before the head, without which the copy does not count.
    if (entry.key == kHeadKey && !amendments.empty())
      RETURN_IF_ERROR(visit(Checked(BatchKey(next.through + 1), amendments)));
    return visit(entry);
  });
}

}  // namespace fairshare
