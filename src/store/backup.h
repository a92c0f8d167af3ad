// Reads backups, and puts one into a store that is empty.
#pragma once

#include <string>

#include "store/etcd/options.h"
#include "store/loader.h"

namespace fairshare {

// "3 nodes, 1 app, 8 allocations and 2 tokens".
std::string ContentsText(const Stored& stored);

// Each returns what the backup holds, and changes nothing if it is damaged.
absl::StatusOr<Stored> RestoreToDirectory(const std::string& backup, const std::string& directory);
absl::StatusOr<Stored> RestoreToEtcd(const std::string& backup, const EtcdOptions& options,
                                     uint64_t most_bytes);

}  // namespace fairshare
