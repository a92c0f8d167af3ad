// All that the journal needs of a database: an ordered map from text to bytes.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace fairshare {

// Each version so far only adds fields to the last, so opening an older store just raises its
// number.
inline constexpr int kStoreFormatVersion = 4;

// Refuses a store from a newer release. `store` says which.
inline absl::Status CheckFormatVersion(absl::string_view store, int version) {
  if (version >= 1 && version <= kStoreFormatVersion) return absl::OkStatus();
  return WrongState(store, " has format version ", version,
                    ", but this release reads only up to version ", kStoreFormatVersion,
                    "; use a newer release");
}

struct StoreEntry {
  std::string key;
  std::string value;
};

// Thread-safe. Each call does a small amount of work, so that no thread waits long for another.
// A write that fails may or may not have happened, and all later writes fail too.
class Store {
 public:
  virtual ~Store() = default;

  // Atomic, and on disk when it returns.
  virtual absl::Status Put(const std::string& key, absl::string_view value) = 0;
  // The first entries in [from, to), about a megabyte of them. Empty only if there are none.
  virtual absl::StatusOr<std::vector<StoreEntry>> Read(const std::string& from,
                                                       const std::string& to) = 0;
  // Erases the first entries in [from, to), and returns whether there were any.
  // With `scrub` their bytes are overwritten too, which doubles the cost of having stored them.
  virtual absl::StatusOr<bool> EraseSome(const std::string& from, const std::string& to,
                                         bool scrub) = 0;

  // A store is left untouched until this is called. Afterwards all that Read has shown is on disk,
  // even if the process that wrote it was killed before its sync.
  virtual absl::Status StartWriting() = 0;
};

}  // namespace fairshare
