// How a client reaches a daemon. docs/access.md describes the files.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace fairshare {

// Empty means not set.
struct ClientProfile {
  std::string server;  // One address, or several with commas.
  std::string token_file;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  std::string server_name;  // To expect in the daemon's certificate, if not the address's host.
  bool insecure_no_tls = false;
};

// Fills in what `given` leaves out: from the user's config file, or from the note that a daemon of
// this account left, if that is the one meant.
absl::StatusOr<ClientProfile> CompleteProfile(ClientProfile given);

// The data directories of this account's daemons, the last to start first.
std::vector<std::string> LocalDataDirectories();

// Leaves that note. It holds paths, and no secret.
absl::Status NoteLocalDaemon(const ClientProfile& profile);

}  // namespace fairshare
