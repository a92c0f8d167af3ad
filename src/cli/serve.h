// Starting a daemon, which `dev` does too.
#pragma once

#include <memory>

#include "api/login.h"
#include "cli/etcd_flags.h"
#include "cli/lasting.h"
#include "server/daemon.h"
#include "web/http_server.h"

namespace fairshare {

struct ServeFlags {
  ServeFlags();
  // Those that `dev` has as well.
  void AddBasicsTo(CliCommand& command);

  std::string config;
  DaemonOptions daemon;
  std::string http;  // Empty for none.

  EtcdFlags etcd;
  std::optional<int64_t> keep_usage_bytes;
  bool no_login = false;
  bool watches_config = false;
  LogFlag log;
};

// It sets up the logs. Call Announce once all is ready.
absl::StatusOr<std::unique_ptr<Daemon>> StartDaemon(ServeFlags& flags);
// Null if the flags ask for none. It must go before the daemon does.
absl::StatusOr<std::unique_ptr<HttpServer>> StartHttp(const ServeFlags& flags, Daemon& daemon);
// Null if the flags ask for none, or it cannot be made. It must go before the daemon does.
std::unique_ptr<LoginSocket> StartLogin(const ServeFlags& flags, Daemon& daemon);
void Announce(const Daemon& daemon);
// Returns at the first signal that is not SIGHUP, on which it reloads.
void ReloadUntilStopped(Daemon& daemon, const Signals& signals);

}  // namespace fairshare
