#include "store/access_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/status.h"

namespace fairshare {

void ReplaceAccessCopy(const std::string& path, absl::string_view records) {
  if (!WritePrivateFile(path, records).ok()) unlink(path.c_str());
}

void AppendToAccessCopy(const std::string& path, absl::string_view records) {
  const FileHandle file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (write(file.get(), records.data(), records.size()) != std::ssize(records) ||
      fdatasync(file.get()) != 0)
    unlink(path.c_str());
}

absl::StatusOr<AccessCopy> ReadAccessCopy(const std::string& path) {
  AccessCopy copy;
  ASSIGN_OR_RETURN(copy.records, ReadFile(path));
  ASSIGN_OR_RETURN(const Stored stored, ReadStored([&](Journal::RecordVisitor take) {
                     return ForEachRecord(
                         copy.records,
                         [&](const RecordKey& key, std::optional<absl::string_view> value) {
                           if (!IsOfAccess(key.kind))
                             return absl::DataLossError("it has other records");
                           return value ? take(key, *value) : absl::OkStatus();
                         });
                   }));
  copy.signing_key = stored.signing_key;
  return copy;
}

}  // namespace fairshare
