// Records are keyed puts and deletes, laid end to end. The journal can fold them without knowing
// what the values mean.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "api/wire.h"

namespace fairshare {

// Stored, so the numbers never change.
// NOLINTNEXTLINE(performance-enum-size): it must hold whatever a newer release has stored.
enum class RecordKind : uint32_t {
  kCounters = 1,
  kKinds = 2,
  kNode = 3,        // id
  kApp = 4,         // id
  kRequest = 5,     // app, ordinal
  kProgress = 6,    // app, ordinal
  kRerun = 7,       // app, ordinal, index
  kAllocation = 8,  // id
  kToken = 9,       // id
  kUsage = 10,      // allocation
  kPastUsage = 11,  // the fingerprint of the lowercase path
  kSigningKey = 12,
  kQueueFile = 13,
  kLag = 14,  // the fingerprints of the lowercase path above it and, as the index, of its name
  kEnvironment = 15,  // id
  kPerson = 16,       // the fingerprint of the name
  kBackupMark = 17,   // It has no value. The store is a backup that has yet to be restored.
  kBooking = 18,      // the fingerprint of its name
  kEndedApp = 19,     // id
  kEvent = 20,        // id
};

inline bool IsOfAccess(RecordKind kind) {
  return kind == RecordKind::kToken || kind == RecordKind::kPerson ||
         kind == RecordKind::kSigningKey;
}

// Each is written once and is no part of the state. Compaction moves them to the archive.
inline bool IsArchived(RecordKind kind) {
  return kind == RecordKind::kUsage || kind == RecordKind::kEndedApp || kind == RecordKind::kEvent;
}

struct RecordKey {
  RecordKind kind{};  // NOLINT(*-enum-default-initialization): 0 is no kind.
  uint64_t id = 0;
  uint32_t ordinal = 0;
  uint64_t index = 0;

  bool operator==(const RecordKey&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const RecordKey& key) {
    return Hash::combine(std::move(hash), key.kind, key.id, key.ordinal, key.index);
  }
};

// A record is five varints: the key's four numbers, then 0 for a delete or 1 + the size of the
// value that follows.
inline void WriteKey(Wire& records, const RecordKey& key) {
  records.Varint(static_cast<uint32_t>(key.kind));
  records.Varint(key.id);
  records.Varint(key.ordinal);
  records.Varint(key.index);
}

template <typename Writer>
void WritePut(Wire& records, const RecordKey& key, const Writer& write_value) {
  WriteKey(records, key);
  records.Sized(write_value, /*extra=*/1);
}

inline void WriteDelete(Wire& records, const RecordKey& key) {
  WriteKey(records, key);
  records.Varint(0);
}

void AppendPut(std::string& records, const RecordKey& key,
               const google::protobuf::MessageLite& value);
void AppendPut(std::string& records, const RecordKey& key, absl::string_view value);
void AppendDelete(std::string& records, const RecordKey& key);

// The value is absent for a delete.
using ChangeVisitor =
    absl::FunctionRef<absl::Status(const RecordKey&, std::optional<absl::string_view>)>;

absl::Status ForEachRecord(absl::string_view records, ChangeVisitor visit);

}  // namespace fairshare
