// Runs the core against the store: the loop's thread, the committer's and the compactor's.
// If a write fails or the lead is lost, the core may be ahead of the store. So it is dropped, calls
// are refused, and a new one is loaded as soon as this daemon may write again.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "server/daemon.h"
#include "server/queue_file_keeper.h"
#include "server/services.h"
#include "store/succession.h"

namespace fairshare {

class Engine {
 public:
  // Is told the term when the daemon starts to serve, and nothing when it stops.
  using OnServing = std::function<void(std::optional<uint64_t>)>;

  Engine(DaemonOptions options, const DataDirectory& directory, Entrance entrance);
  // Waits for a backup in progress, so the gRPC server must have been shut down.
  ~Engine();

  // Loads the store, or on etcd may become a standby. If this fails, the state has not been
  // changed. `address` is where a standby sends callers while this daemon leads.
  absl::Status Load(const std::string& address);
  // After Load.
  void Start(std::vector<Pusher*> pushers, OnServing on_serving);
  // Returns once all that the loop has taken has been answered, and the lead is given up.
  void Stop();

  // These three are for any thread but the loop's.
  absl::Status CheckLeads();
  absl::Status WithJournal(absl::FunctionRef<absl::Status(Journal&)> read);
  QueueFileKeeper& queue_file() { return queue_file_; }

 private:
  struct Loaded;

  absl::Time Now() const;
  absl::Status TakeOver();
  bool AwaitTakeover();
  void Refuse(const absl::Status& cause);
  void Open();
  absl::Status Serve(Loaded& loaded);
  void Run();
  std::shared_ptr<Loaded> Exchange(std::shared_ptr<Loaded> next);

  const DaemonOptions options_;
  const DataDirectory& directory_;
  Entrance entrance_;
  QueueFileKeeper queue_file_{options_, entrance_};
  std::unique_ptr<Succession> succession_;
  std::vector<Pusher*> pushers_;
  OnServing on_serving_;
  absl::Status refusal_;  // Why it last could not serve.
  absl::Status told_;     // What a standby has been telling callers.

  absl::Duration clock_offset_;
  std::mutex loaded_mutex_;
  std::shared_ptr<Loaded> loaded_;
  absl::Notification stopping_;
  std::thread thread_;
};

}  // namespace fairshare
