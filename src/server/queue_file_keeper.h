// The queue file in force, which is stored with the state. A lone daemon starts with its own file.
// Daemons on etcd go by the stored one, so a takeover changes no policy. Thread-safe.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "fairshare/store/v1/records.pb.h"
#include "server/daemon.h"
#include "server/services.h"
#include "store/loader.h"

namespace fairshare {

// Those that still give draining leaves their settings.
std::vector<Config> EarlierConfigs(const store::v1::QueueFile& file);

class QueueFileKeeper {
 public:
  QueueFileKeeper(const DaemonOptions& options, Entrance entrance);

  // The settings for a core that is being loaded. It adds those of earlier files to the facts.
  absl::StatusOr<Config> Adopt(Stored& loaded);
  // Once the core is loaded. Appends to `records` if the store has another file.
  void NoteLoaded(const std::optional<store::v1::QueueFile>& stored, const CoreView& view,
                  std::string& records);
  // Reads and compares on the caller's thread, which must not be the loop's.
  absl::Status Reload(const std::string& by, const v1::ReloadConfigRequest& request,
                      v1::ReloadConfigResponse& outcome);

  Config config() const;
  std::string text() const;

 private:
  absl::StatusOr<store::v1::QueueFile> Read(const v1::ReloadConfigRequest& request) const;
  absl::Status CheckNotStale(const store::v1::QueueFile& own) const;
  absl::Status Apply(const std::string& by, const v1::ReloadConfigRequest& request,
                     v1::ReloadConfigResponse& outcome);

  const DaemonOptions& options_;
  Entrance entrance_;
  std::mutex reload_mutex_;
  mutable std::mutex mutex_;  // Guards these two.
  store::v1::QueueFile file_;
  Config config_;
};

}  // namespace fairshare
