#pragma once

#include <string>

namespace fairshare {

// How a connection is secured.
struct ChannelOptions {
  bool tls = false;
  // PEM text. With no authority, the system's are trusted.
  std::string authority;
  std::string certificate;
  std::string key;
  std::string server_name;  // To expect in the peer's certificate, if not the address's host.
};

}  // namespace fairshare
