// A Store in one SQLite file, with a write-ahead log that is synced on every commit.
#pragma once

#include <memory>
#include <string>

#include "store/store.h"

namespace fairshare {

// `vfs` names a SQLite file system for tests; null is the real one.

// Makes an empty store in a file that is empty or missing, ready for writing.
absl::StatusOr<std::unique_ptr<Store>> CreateSqliteStore(const std::string& path,
                                                         const char* vfs = nullptr);

// Refuses a file that is not a store, is damaged, or has a newer format.
absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::string& path,
                                                       const char* vfs = nullptr);

// The same for a file with no log, which it does not write to or beside.
absl::StatusOr<std::unique_ptr<Store>> OpenSqliteBackup(const std::string& path);

}  // namespace fairshare
