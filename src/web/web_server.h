// The status page, /metrics, /healthz and /readyz of a daemon. It runs until it is destroyed, which
// must be before the daemon is.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/daemon.h"
#include "web/http_server.h"

namespace fairshare {

// `options` are those that the daemon was started with.
absl::StatusOr<std::unique_ptr<HttpServer>> StartWebServer(const std::string& listen,
                                                           Daemon& daemon,
                                                           const DaemonOptions& options);

}  // namespace fairshare
