// The agent's data directory, from which a new agent learns all that the last one knew.
//
//   running/ID  an allocation whose exit the daemon has not acknowledged
//   ended/ID    the output of one whose exit it has
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files.h"
#include "fairshare/v1/node_service.pb.h"

namespace fairshare {

class Workplace {
 public:
  // Makes the directory if need be. Fails if another agent holds it.
  static absl::StatusOr<std::unique_ptr<Workplace>> Open(const std::string& path,
                                                         int64_t kept_log_bytes);
  Workplace(std::string path, int lock, int64_t kept_log_bytes)
      : path_(std::move(path)), lock_(lock), kept_log_bytes_(kept_log_bytes) {}

  const std::string& path() const { return path_; }
  // Random, and new after a reboot or when the directory has been lost.
  const std::string& boot_id() const { return boot_id_; }
  // The highest that was ever started here.
  uint64_t last_id() const { return last_id_; }

  std::vector<uint64_t> Running() const;
  std::string DirectoryOf(uint64_t id) const;
  absl::Status Add(uint64_t id);
  // Moves it to `ended`, and removes the oldest there beyond the bounds.
  void Retire(uint64_t id);

  // Nothing if it has no record of the allocation. It does not set `done`.
  std::optional<v1::Logs> ReadLogs(const v1::LogQuery& query) const;

 private:
  absl::Status Load();
  std::vector<uint64_t> IdsIn(const char* folder) const;
  std::string PathIn(const char* folder, uint64_t id) const;
  void Keep(uint64_t id);

  std::string path_;
  FileHandle lock_;
  int64_t kept_log_bytes_;
  std::string boot_id_;
  uint64_t last_id_ = 0;
  std::deque<std::pair<uint64_t, int64_t>> ended_;  // With their sizes, oldest first.
  int64_t ended_bytes_ = 0;
};

}  // namespace fairshare
