// Makes this machine a node. Its commands outlive it, and the next agent takes them over.
#pragma once

#include <atomic>
#include <memory>

#include "absl/status/statusor.h"
#include "agent/cgroups.h"
#include "agent/health.h"
#include "agent/options.h"
#include "agent/runner.h"
#include "agent/term_guard.h"
#include "agent/tunnels.h"
#include "api/client.h"
#include "base/mailbox.h"

namespace fairshare {

class Agent {
 public:
  static absl::StatusOr<std::unique_ptr<Agent>> Make(AgentOptions options, ClientOptions daemon);
  Agent(AgentOptions options, ClientOptions daemon, std::unique_ptr<Workplace> workplace,
        Variables way_to_daemon);

  // Until Stop, or until the daemon refuses the node. `on_joined` is called after each
  // registration.
  absl::Status Run(const std::function<void()>& on_joined = {});
  // Thread-safe. With `and_commands`, Run first stops those and takes the node out of the cluster.
  void Stop(bool and_commands = false);

 private:
  absl::StatusOr<absl::Duration> Register();
  absl::Status Serve(absl::Duration interval, bool& was_answered);
  void Wait(absl::Duration timeout);
  void Leave();

  AgentOptions options_;
  Client client_;
  std::unique_ptr<Workplace> workplace_;
  Cgroups cgroups_;
  Gpus gpus_ = Gpus::Find();
  Runner runner_;
  Tunnels tunnels_{*workplace_};
  TermGuard terms_{workplace_->path() + "/term"};
  Doorbell bell_;
  HealthWatch health_{options_, bell_};
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> leaving_ = false;
};

}  // namespace fairshare
