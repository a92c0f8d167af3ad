#include "store/journal.h"

#include <zlib.h>

#include <algorithm>
#include <deque>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/text.h"
#include "fairshare/store/v1/records.pb.h"

namespace fairshare {
namespace {

constexpr const char* kHeadKey = "head";
constexpr uint64_t kNoEnd = ~uint64_t{0};
// A commit may have to wait for one chunk to be written.
constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr size_t kLeastWorthCompacting = size_t{1} << 20;
constexpr size_t kChecksumBytes = 8;

std::string BatchKey(uint64_t number) { return absl::StrFormat("journal/%016x", number); }
std::string ChunkKey(uint64_t generation, uint64_t number) {
  return absl::StrFormat("snapshot/%016x/%016x", generation, number);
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
    if (!part.empty()) crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return absl::StrFormat("%08x", crc);
}

absl::Status PutChecked(Store& store, const std::string& key, absl::string_view payload) {
  return store.Put(key, absl::StrCat(Checksum(key, payload), payload));
}

absl::string_view PayloadOf(const StoreEntry& entry) {
  return absl::ClippedSubstr(entry.value, kChecksumBytes);
}

// Checks each entry in [from, to) before `visit` may take it.
absl::Status Scan(Store& store, std::string from, const std::string& to,
                  absl::FunctionRef<absl::Status(StoreEntry&)> visit) {
  while (true) {
    ASSIGN_OR_RETURN(std::vector<StoreEntry> entries, store.Read(from, to));
    if (entries.empty()) return absl::OkStatus();
    from = entries.back().key + " ";
    for (StoreEntry& entry : entries) {
      if (!entry.value.starts_with(Checksum(entry.key, PayloadOf(entry))))
        return Damaged(entry.key, "fails its checksum");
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

absl::Status Journal::ReadHead() {
  return Scan(store_, kHeadKey, BatchKey(0), [&](StoreEntry& entry) {
    store::v1::Head head;
    if (!head.ParseFromString(std::string(PayloadOf(entry))))
      return Damaged(entry.key, "cannot be read");
    head_ = {head.generation(), head.chunks(), head.through()};
    return absl::OkStatus();
  });
}

// Only the batches are held in memory; the snapshot streams past them.
absl::Status Journal::Fold(uint64_t through, RecordVisitor visit, size_t& journal_bytes) {
  using Value = std::optional<absl::string_view>;
  std::deque<StoreEntry> batches;
  absl::flat_hash_map<RecordKey, Value> latest;
  uint64_t next = head_.through + 1;
  RETURN_IF_ERROR(ScanNumbered(
      store_, BatchKey, next, through == kNoEnd ? kNoEnd : through + 1, [&](StoreEntry& entry) {
        const absl::string_view records = PayloadOf(batches.emplace_back(std::move(entry)));
        journal_bytes += records.size();
        return ForEachRecord(records, [&](const RecordKey& key, Value value) {
          latest[key] = value;
          return absl::OkStatus();
        });
      }));
  if (through == kNoEnd) last_ = next - 1;

  next = 0;
  size_t snapshot_bytes = 0;
  const auto chunk_key = [&](uint64_t number) { return ChunkKey(head_.generation, number); };
  RETURN_IF_ERROR(ScanNumbered(store_, chunk_key, next, head_.chunks, [&](StoreEntry& chunk) {
    snapshot_bytes += chunk.value.size();
    return ForEachRecord(PayloadOf(chunk), [&](const RecordKey& key, Value value) {
      return value && !latest.contains(key) ? visit(key, *value) : absl::OkStatus();
    });
  }));
  snapshot_bytes_ = snapshot_bytes;
  for (const auto& [key, value] : latest) {
    if (value) RETURN_IF_ERROR(visit(key, *value));
  }
  return absl::OkStatus();
}

absl::Status Journal::Load(RecordVisitor visit) {
  const std::lock_guard lock(snapshot_mutex_);
  RETURN_IF_ERROR(ReadHead());
  if (head_.generation == 0) {
    // Without a head, a snapshot can only be a first attempt, whose batches are all still there.
    ASSIGN_OR_RETURN(const auto chunks, store_.Read(ChunkKey(0, 0), ChunkKey(kNoEnd, 0)));
    ASSIGN_OR_RETURN(const auto first_batch, store_.Read(BatchKey(1), BatchKey(2)));
    if (!chunks.empty() && first_batch.empty()) return Damaged(kHeadKey, "is missing");
  }
  size_t journal_bytes = 0;
  RETURN_IF_ERROR(Fold(kNoEnd, visit, journal_bytes));
  journal_bytes_ = journal_bytes;
  return absl::OkStatus();
}

absl::Status Journal::Append(absl::string_view records) {
  RETURN_IF_ERROR(PutChecked(store_, BatchKey(last_ + 1), records));
  journal_bytes_ += records.size();
  ++last_;
  return absl::OkStatus();
}

bool Journal::WantsCompaction() const {
  return journal_bytes_ > std::max<size_t>(kLeastWorthCompacting, snapshot_bytes_);
}

absl::Status Journal::Erase(const std::string& from, const std::string& to) {
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, store_.EraseSome(from, to));
  }
  return absl::OkStatus();
}

absl::Status Journal::Compact() {
  const std::lock_guard lock(snapshot_mutex_);
  Head next{.generation = head_.generation + 1, .through = last_};
  // An earlier attempt may have been cut off.
  RETURN_IF_ERROR(Erase(ChunkKey(next.generation, 0), ChunkKey(kNoEnd, 0)));
  std::string chunk;
  size_t written = 0;
  const auto flush = [&] {
    written += chunk.size();
    return PutChecked(store_, ChunkKey(next.generation, next.chunks++), std::exchange(chunk, {}));
  };
  size_t folded = 0;
  RETURN_IF_ERROR(Fold(
      next.through,
      [&](const RecordKey& key, absl::string_view value) {
        AppendPut(chunk, key, value);
        return chunk.size() < kChunkBytes ? absl::OkStatus() : flush();
      },
      folded));
  RETURN_IF_ERROR(flush());

  store::v1::Head head;
  head.set_generation(next.generation);
  head.set_chunks(next.chunks);
  head.set_through(next.through);
  RETURN_IF_ERROR(PutChecked(store_, kHeadKey, head.SerializeAsString()));
  head_ = next;
  journal_bytes_ -= folded;
  snapshot_bytes_ = written;
  RETURN_IF_ERROR(Erase(BatchKey(0), BatchKey(next.through + 1)));
  return Erase(ChunkKey(0, 0), ChunkKey(next.generation, 0));
}

absl::Status Journal::Copy(absl::FunctionRef<absl::Status(const StoreEntry&)> visit) {
  const std::lock_guard lock(snapshot_mutex_);
  const auto pass_on = [&](StoreEntry& entry) { return visit(entry); };
  const uint64_t through = last_;
  RETURN_IF_ERROR(Scan(store_, kHeadKey, BatchKey(0), pass_on));
  RETURN_IF_ERROR(
      Scan(store_, ChunkKey(head_.generation, 0), ChunkKey(head_.generation + 1, 0), pass_on));
  return Scan(store_, BatchKey(head_.through + 1), BatchKey(through + 1), pass_on);
}

}  // namespace fairshare
