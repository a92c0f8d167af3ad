#include "store/records.h"

#include <google/protobuf/io/coded_stream.h>

#include "base/status.h"

namespace fairshare {

void AppendPut(std::string& records, const RecordKey& key,
               const google::protobuf::MessageLite& value) {
  Wire wire(records);
  WritePut(wire, key, [&] { wire.Merge(value); });
}

void AppendPut(std::string& records, const RecordKey& key, absl::string_view value) {
  Wire wire(records);
  WritePut(wire, key, [&] { wire.Bytes(value); });
}

void AppendDelete(std::string& records, const RecordKey& key) {
  Wire wire(records);
  WriteDelete(wire, key);
}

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
    std::ignore = input.Skip(value ? static_cast<int>(value->size()) : 0);
    RETURN_IF_ERROR(visit(key, value));
  }
  return absl::OkStatus();
}

}  // namespace fairshare
