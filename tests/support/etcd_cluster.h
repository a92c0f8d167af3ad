// Real etcd members on loopback, with a leader by the time that the constructor returns.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/process.h"

namespace fairshare {

class EtcdCluster {
 public:
  // With `tls_flags` the members serve clients over TLS.
  explicit EtcdCluster(int size = 1, const std::vector<std::string>& tls_flags = {});

  // HOST:PORT of each.
  const std::vector<std::string>& members() const { return addresses_; }
  // For --etcd.
  std::string urls() const;
  void Signal(int signal) const;

 private:
  ScratchDirectory files_;
  std::string scheme_;
  std::vector<std::string> addresses_;
  std::vector<std::unique_ptr<Process>> processes_;
};

}  // namespace fairshare
