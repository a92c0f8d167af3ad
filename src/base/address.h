// Where a daemon listens.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace fairshare {

struct Address {
  std::string host;  // An IPv6 address is in brackets.
  int port = 0;
  bool loopback = false;
};

// "HOST:PORT", or ":PORT" for every interface.
absl::StatusOr<Address> ParseAddress(const std::string& text);

// This machine's own.
std::string HostName();

}  // namespace fairshare
