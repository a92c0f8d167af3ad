// A private certificate authority, for clusters that have none. Everything is PEM text.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace fairshare {

struct Identity {
  std::string certificate;
  std::string key;
};

absl::StatusOr<Identity> MakeAuthority(absl::Duration lifetime);
// `hosts` are DNS names or IP addresses.
absl::StatusOr<Identity> IssueForServer(const Identity& authority,
                                        const std::vector<std::string>& hosts,
                                        absl::Duration lifetime);
absl::StatusOr<Identity> IssueForClient(const Identity& authority, const std::string& name,
                                        absl::Duration lifetime);

// gRPC would only say that it cannot listen or connect, so these name the cause first.
absl::StatusOr<std::string> ReadCertificate(const std::string& path);
absl::StatusOr<Identity> ReadIdentity(const std::string& certificate_path,
                                      const std::string& key_path);

// The names and addresses that the certificate is valid for.
std::vector<std::string> HostsOf(const std::string& certificate);
// The first name or address that the certificate is valid for, as in HOST:PORT, or "" if none.
std::string FirstHostOf(const std::string& certificate);

}  // namespace fairshare
