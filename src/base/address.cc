#include "base/address.h"

#include <arpa/inet.h>
#include <sys/utsname.h>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

absl::StatusOr<Address> ParseAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  Address address{.host = text.substr(0, colon)};
  if (colon == std::string::npos || !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      address.port < 0 || address.port > 65535) {
    return Invalid("the address ", Quoted(text), " is not HOST:PORT with a port from 0 to 65535");
  }
  if (address.host.empty()) address.host = "[::]";
  in_addr ipv4{};
  address.loopback =
      address.host == "localhost" || address.host == "[::1]" ||
      (inet_pton(AF_INET, address.host.c_str(), &ipv4) == 1 && ntohl(ipv4.s_addr) >> 24 == 127);
  return address;
}

std::string HostName() {
  utsname machine{};
  uname(&machine);
  return machine.nodename;
}

}  // namespace fairshare
