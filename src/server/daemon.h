// The daemon: the core on its loop, behind the gRPC services. It runs until it is destroyed.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "api/certificates.h"
#include "base/address.h"
#include "scheduler/model/specs.h"
#include "store/etcd/options.h"

namespace fairshare {

struct Entrance;

struct DaemonOptions {
  Config config;
  std::string config_file;  // What a reload reads.
  std::string config_text;  // What that held when `config` was read from it.
  std::string listen;       // HOST:PORT. Port 0 takes any free one.
  std::string data_directory;
  std::optional<EtcdOptions> etcd;  // Without it the store is in the data directory.
  std::string advertise;            // Where standbys send callers. By default it follows `listen`.
  std::optional<Identity> tls;
  std::string client_authority;  // If set, clients must show a certificate that it signed.
  // Where those three were read from. New connections get what the files have by then.
  std::string certificate_file;
  std::string key_file;
  std::string client_authority_file;
  bool allow_plaintext = false;    // Even beyond loopback.
  double calls_per_second = 2000;  // For each token.
  absl::Duration keep_usage = absl::InfiniteDuration();
  uint64_t keep_usage_bytes = ~uint64_t{0};
  Timeouts timeouts{.node_unreachable = absl::Seconds(30), .node_lost = absl::Minutes(5)};
};

// Refuses an address beyond loopback, unless there is TLS or `options` allow none.
absl::StatusOr<Address> ListeningAddress(const std::string& listen, const DaemonOptions& options);

class Daemon {
 public:
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(const DaemonOptions& options);
  virtual ~Daemon() = default;

  // Reads the queue file again. What came of it is logged.
  virtual void Reload() = 0;
  // A token for an ordinary Unix account of this machine.
  virtual absl::StatusOr<std::string> Vouch(const std::string& user,
                                            const std::vector<std::string>& groups) = 0;

  // For a server of another protocol, which must stop before the daemon does.
  virtual Entrance entrance() = 0;

  // With the port that it got.
  virtual const std::string& address() const = 0;
};

}  // namespace fairshare
