// The address that the daemon listens on.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace fairshare {

struct ListenAddress {
  std::string host;  // An IPv6 address is in brackets.
  int port = 0;
  bool loopback = false;
};

// "HOST:PORT", or ":PORT" for every interface.
absl::StatusOr<ListenAddress> ParseListenAddress(const std::string& text);

}  // namespace fairshare
