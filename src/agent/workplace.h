// The agent's data directory, from which a new agent learns all that the last one knew.
//
//   running/ID  an allocation whose exit the daemon has not acknowledged
//   ended/ID    the output of one whose exit it has
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace fairshare {

class Workplace {
 public:
  // Makes the directory if need be. Fails if another agent holds it.
  static absl::StatusOr<std::unique_ptr<Workplace>> Open(const std::string& path,
                                                         std::optional<int64_t> kept_log_bytes);
  Workplace(std::string path, int lock, std::optional<int64_t> kept_log_bytes);

  const std::string& path() const { return path_; }
  // Random, and the same for as long as the directory lasts.
  const std::string& machine_id() const { return machine_id_; }
  // Random, and new after a reboot, or a restart of the container.
  const std::string& boot_id() const { return boot_id_; }
  // The highest that was ever started here.
  uint64_t last_id() const { return last_id_; }

  std::vector<uint64_t> Running() const;
  std::string DirectoryOf(uint64_t id) const;
  absl::Status Add(uint64_t id);
  // Moves it to `ended`. Beyond the bounds, it removes the oldest there of the user who has most.
  void Retire(uint64_t id);

  // Where an allocation's files may be, in the order in which to look.
  static std::array<std::string, 2> DirectoriesOf(const std::string& path, uint64_t id);
  // The writing end of its supervisor's pipe. It fails unless that lives.
  std::unique_ptr<FileHandle> OpenControl(uint64_t id) const;
  std::string ControlOf(uint64_t id) const { return DirectoryOf(id) + "/control"; }

 private:
  struct Ended {
    std::deque<std::pair<uint64_t, int64_t>> outputs;  // With their sizes, oldest first.
    int64_t bytes = 0;
  };

  absl::Status Load();
  bool HasRestarted();
  bool DropOldestOfHeaviest();
  std::vector<uint64_t> IdsIn(const char* folder) const;
  std::string PathIn(const char* folder, uint64_t id) const;
  void Keep(uint64_t id);

  std::string path_;
  FileHandle lock_;
  int64_t kept_log_bytes_;
  std::string machine_id_;
  std::string boot_id_;
  uint64_t last_id_ = 0;
  std::map<std::string, Ended> ended_;  // By user.
  size_t ended_count_ = 0;
  int64_t ended_bytes_ = 0;
};

}  // namespace fairshare
