#include "store/records.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message_lite.h>

#include <array>

#include "base/status.h"

namespace fairshare {
namespace {

// Five varints: the key's four numbers, then 0 for a delete or 1 + the size of the value.
void AppendHeader(std::string& records, const RecordKey& key, uint64_t size_code) {
  std::array<uint8_t, 50> header{};
  uint8_t* end = header.data();
  for (const uint64_t number : {uint64_t{static_cast<uint32_t>(key.kind)}, key.id,
                                uint64_t{key.ordinal}, key.index, size_code}) {
    end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, end);
  }
  records.append(reinterpret_cast<const char*>(header.data()), end - header.data());
}

}  // namespace

void AppendPut(std::string& records, const RecordKey& key,
               const google::protobuf::MessageLite& value) {
  const size_t size = value.ByteSizeLong();
  AppendHeader(records, key, size + 1);
  records.resize(records.size() + size);
  value.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(records.data() + records.size() - size));
}

void AppendPut(std::string& records, const RecordKey& key, absl::string_view value) {
  AppendHeader(records, key, value.size() + 1);
  records.append(value.data(), value.size());
}

void AppendDelete(std::string& records, const RecordKey& key) { AppendHeader(records, key, 0); }

absl::Status ForEachRecord(absl::string_view records, ChangeVisitor visit) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(records.data()),
                                               static_cast<int>(records.size()));
  while (!input.ExpectAtEnd()) {
    uint32_t kind = 0;
    RecordKey key;
    uint64_t size_code = 0;
    const bool whole = input.ReadVarint32(&kind) && input.ReadVarint64(&key.id) &&
                       input.ReadVarint32(&key.ordinal) && input.ReadVarint64(&key.index) &&
                       input.ReadVarint64(&size_code);
    const absl::string_view rest = records.substr(input.CurrentPosition());
    if (!whole || size_code > rest.size() + 1)
      return absl::DataLossError("the store is damaged: a record is cut short");
    key.kind = RecordKind{kind};
    std::optional<absl::string_view> value;
    if (size_code > 0) value = rest.substr(0, size_code - 1);
    input.Skip(value ? static_cast<int>(value->size()) : 0);
    RETURN_IF_ERROR(visit(key, value));
  }
  return absl::OkStatus();
}

}  // namespace fairshare
