// Runs the core against the store: the loop's thread, the committer's and the compactor's.
// If a write fails, the core may be ahead of the disk. So it is dropped, calls are refused, and a
// new one is loaded from the store as soon as that can be written again.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "auth/token_table.h"
#include "server/daemon.h"
#include "server/inbox.h"
#include "store/data_directory.h"
#include "store/journal.h"

namespace fairshare {

class Monitor;

class Engine {
 public:
  Engine(DaemonOptions options, const DataDirectory& directory, Inbox& inbox, TokenTable& tokens,
         Monitor& monitor);
  // Waits for a backup in progress, so the gRPC server must have been shut down.
  ~Engine();

  // Loads the store. If this fails, the store has not been changed.
  absl::Status Load();
  // After Load. `on_health` is told whenever the store stops or starts working.
  void Start(std::vector<Pusher*> pushers, std::function<void(bool)> on_health);
  // Returns once all that the loop has taken has been answered.
  void Stop();

  // These are for any thread but the loop's.
  Config ConfigInForce();
  absl::Status WithJournal(absl::FunctionRef<absl::Status(Journal&)> read);
  // Reads and compares the queue file on the caller's thread, so the loop only has to apply it.
  absl::Status Reload(const std::string& by, v1::ReloadConfigResponse& outcome);

 private:
  struct Loaded;

  absl::Time Now() const;
  absl::Status EnsureAdminToken(Journal& journal);
  absl::Status Serve(Loaded& loaded);
  void Run();
  std::shared_ptr<Loaded> Exchange(std::shared_ptr<Loaded> next);

  std::mutex config_mutex_;  // Guards options_.config.
  std::mutex reload_mutex_;
  DaemonOptions options_;
  const DataDirectory& directory_;
  Inbox& inbox_;
  TokenTable& tokens_;
  Monitor& monitor_;
  std::vector<Pusher*> pushers_;
  std::function<void(bool)> on_health_;

  absl::Time loaded_at_;
  std::chrono::steady_clock::time_point loaded_at_steady_;
  std::mutex loaded_mutex_;
  std::shared_ptr<Loaded> loaded_;
  absl::Notification stopping_;
  std::thread thread_;
};

}  // namespace fairshare
