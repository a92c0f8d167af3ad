#include "store/etcd/etcd_store.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/text.h"

namespace fairshare {
namespace {

// etcd takes 1.5 MiB a request unless it is told otherwise.
constexpr size_t kPieceBytes = size_t{1} << 20;
constexpr size_t kPieceDigits = 4;
constexpr int64_t kFewestPerRead = 4;
constexpr int64_t kMostPerRead = 1024;
// What etcd keeps for a write beside its value: two revisions with their keys.
constexpr size_t kBytesPerWrite = 512;
// Each compaction reads all of etcd's keys, so it waits for this much history.
constexpr size_t kHistoryWorthCompacting = size_t{4} << 20;

etcd::v1::Range RangeOf(std::string from, std::string to) {
  etcd::v1::Range range;
  range.set_key(std::move(from));
  range.set_range_end(std::move(to));
  return range;
}

std::string PieceSuffix(size_t piece) { return absl::StrFormat("/%04x", piece); }

}  // namespace

absl::Status EtcdStore::Campaign(const std::string& address) {
  ASSIGN_OR_RETURN(leadership_, Leadership::Campaign(etcd_, address));
  return absl::OkStatus();
}

absl::Status EtcdStore::PutOne(std::string key, std::string value) {
  bytes_since_compaction_ += value.size() + kBytesPerWrite;
  etcd::v1::Transaction transaction;
  AddPut(transaction, std::move(key), std::move(value));
  return leadership_->Write(std::move(transaction)).status();
}

absl::Status EtcdStore::Put(const std::string& key, absl::string_view value) {
  size_t pieces = 0;
  for (; value.size() > kPieceBytes; value.remove_prefix(kPieceBytes)) {
    RETURN_IF_ERROR(
        PutOne(PiecesKey(key) + PieceSuffix(pieces++), std::string(value.substr(0, kPieceBytes))));
  }
  return PutOne(EntryKey(key), absl::StrCat(absl::Hex(pieces, absl::kZeroPad4), value));
}

absl::StatusOr<etcd::v1::Entries> EtcdStore::Fetch(const etcd::v1::Range& range) {
  return etcd_.Read(range, [&] { return leadership_ != nullptr && leadership_->CheckHeld().ok(); });
}

// The journal's checksum finds a piece that is missing.
absl::StatusOr<std::string> EtcdStore::Assemble(const std::string& key, const std::string& stored) {
  size_t pieces = 0;
  if (stored.size() < kPieceDigits || !absl::SimpleHexAtoi(stored.substr(0, kPieceDigits), &pieces))
    return absl::DataLossError(
        absl::StrCat("the store is damaged: ", Quoted(key), " is cut short"));
  std::string value;
  for (size_t piece = 0; piece < pieces; ++piece) {
    ASSIGN_OR_RETURN(const etcd::v1::Entries found,
                     Fetch(RangeOf(PiecesKey(key) + PieceSuffix(piece), "")));
    if (found.entries().empty()) break;
    value += found.entries(0).value();
  }
  value.append(stored, kPieceDigits);
  return value;
}

absl::StatusOr<std::vector<StoreEntry>> EtcdStore::Read(const std::string& from,
                                                        const std::string& to) {
  std::vector<StoreEntry> entries;
  if (from >= to) return entries;
  const bool of_batches = from.starts_with("journal/");
  etcd::v1::Range range = RangeOf(EntryKey(from), EntryKey(to));
  range.set_limit(of_batches ? batches_per_read_.load() : kFewestPerRead);
  const absl::StatusOr<etcd::v1::Entries> found = Fetch(range);
  if (!found.ok()) {
    batches_per_read_ = kFewestPerRead;
    return found.status();
  }
  size_t bytes = 0;
  for (const etcd::v1::Entry& entry : found->entries()) {
    StoreEntry& out = entries.emplace_back(StoreEntry{entry.key().substr(EntryKey("").size())});
    ASSIGN_OR_RETURN(out.value, Assemble(out.key, entry.value()));
    bytes += out.value.size() + 1;
  }
  if (of_batches && !entries.empty()) {
    batches_per_read_ = std::clamp(static_cast<int64_t>(kPieceBytes * entries.size() / bytes),
                                   kFewestPerRead, std::min(4 * range.limit(), kMostPerRead));
  }
  return entries;
}

absl::StatusOr<bool> EtcdStore::EraseSome(const std::string& from, const std::string& to,
                                          bool scrub) {
  if (from >= to) return false;
  etcd::v1::Range range = RangeOf(EntryKey(from), EntryKey(to));
  range.set_limit(kMostPerRead);
  range.set_keys_only(true);
  ASSIGN_OR_RETURN(const etcd::v1::Entries doomed, Fetch(range));
  if (doomed.entries().empty()) return false;
  const bool is_all = doomed.entries_size() < kMostPerRead;
  // A tilde sorts after the slash of a piece's key.
  const std::string end =
      is_all ? to : doomed.entries().rbegin()->key().substr(EntryKey("").size()) + "~";
  etcd::v1::Transaction transaction;
  *transaction.add_on_success()->mutable_erase() = RangeOf(EntryKey(from), EntryKey(end));
  *transaction.add_on_success()->mutable_erase() = RangeOf(PiecesKey(from), PiecesKey(end));
  ASSIGN_OR_RETURN(const int64_t revision, leadership_->Write(std::move(transaction)));
  // etcd keeps what was deleted until it is compacted. If that fails, the next one makes up for it.
  if (etcd_.options().compacts && is_all &&
      (scrub || bytes_since_compaction_ > kHistoryWorthCompacting) && etcd_.Compact(revision).ok())
    bytes_since_compaction_ = 0;
  return true;
}

}  // namespace fairshare
