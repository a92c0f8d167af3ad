// The daemon's directory: its lock, its store and its admin token.
#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/files.h"
#include "store/store.h"

namespace fairshare {

// Makes a private store at `path`, which appears only once `fill` has succeeded.
absl::Status WriteNewStore(const std::string& path, absl::FunctionRef<absl::Status(Store&)> fill);

std::string DefaultDataDirectory();

class DataDirectory {
 public:
  // Makes the directory if need be. Fails if another daemon holds it.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Lock(const std::string& path);
  DataDirectory(std::string path, int lock) : path_(std::move(path)), lock_(lock) {}

  std::string PathOf(absl::string_view name) const;
  // Makes an empty one on the first start.
  absl::StatusOr<std::unique_ptr<Store>> OpenStore() const;

  // SQLite takes a damaged or missing log for a shorter one, in silence, and a wrong etcd or prefix
  // looks like a new cluster. So the lock file notes the last commit. It is never synced: it may
  // lag the store, but cannot be ahead of it.
  void NoteCommit(uint64_t number) const;
  uint64_t noted_commit() const { return Read(Noted::kCommit); }
  absl::Status CheckNothingIsLost(uint64_t last_commit) const;
  // On etcd it also notes which cluster the daemon belongs to, by a number that is never 0.
  void NoteCluster(uint64_t mark) const;
  absl::Status CheckSameCluster(uint64_t mark) const;

 private:
  enum class Noted : uint8_t { kCommit, kCluster };
  void Write(Noted what, uint64_t number) const;
  // 0 if it was never written.
  uint64_t Read(Noted what) const;

  std::string path_;
  FileHandle lock_;
};

}  // namespace fairshare
