// The daemon: the core on its loop, behind the gRPC services. It runs until it is destroyed.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "scheduler/model/specs.h"

namespace fairshare {

struct DaemonOptions {
  Config config;
  std::string listen;  // HOST:PORT. Port 0 takes any free one.
  Timeouts timeouts{.node_unreachable = absl::Seconds(30), .node_lost = absl::Minutes(5)};
};

class Daemon {
 public:
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(const DaemonOptions& options);
  virtual ~Daemon() = default;

  // With the port that it got.
  virtual const std::string& address() const = 0;
};

}  // namespace fairshare
