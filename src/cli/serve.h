// Starting a daemon, which `dev` does too.
#pragma once

#include <memory>

#include "cli/lasting.h"
#include "server/daemon.h"

namespace fairshare {

struct ServeFlags {
  ServeFlags();
  // Those that `dev` has as well.
  void AddBasicsTo(CliCommand& command);

  std::string config;
  DaemonOptions daemon;
  std::string certificate_file;
  std::string key_file;
  std::string client_authority_file;
  LogFlag log;
};

// It sets up the logs. Call Announce once all is ready.
absl::StatusOr<std::unique_ptr<Daemon>> StartDaemon(ServeFlags& flags);
void Announce(const Daemon& daemon);
// Returns at the first signal that is not SIGHUP, on which it reloads.
void ReloadUntilStopped(Daemon& daemon, const Signals& signals);

}  // namespace fairshare
