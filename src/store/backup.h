// Reads backups, and puts one into a store that is empty.
#pragma once

#include <string>
#include <vector>

#include "store/etcd/options.h"
#include "store/loader.h"

namespace fairshare {

// "3 nodes, 1 app, 8 allocations and 2 tokens".
std::string ContentsText(const Stored& stored);

struct RestoreOptions {
  std::string backup;
  // Data directories, which may know what became of the tokens. The first of this cluster counts.
  std::vector<std::string> witnesses;
  bool keeps_tokens = false;  // Even if none does.
  bool needs_witness = false;
};

struct Restored {
  std::string contents;
  std::string witness;  // Empty if there was none.
};

// Appends the records that keep a backup from reviving tokens or reusing ids. Returns the witness
// that it went by, or "".
std::string AmendBackup(const Stored& stored, const RestoreOptions& options, std::string& records);

// They change nothing if the backup is damaged.
absl::StatusOr<Restored> RestoreToDirectory(const RestoreOptions& options,
                                            const std::string& directory);
absl::StatusOr<Restored> RestoreToEtcd(const RestoreOptions& options,
                                       const EtcdOptions& etcd_options, uint64_t most_bytes);

}  // namespace fairshare
