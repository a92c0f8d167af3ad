// Which daemon a command talks to and as whom, from what it was given, the config file and sign-in.
#pragma once

#include "api/client.h"
#include "config/client_profile.h"

namespace fairshare {

class DaemonChoice {
 public:
  // For a command that has no flags for it.
  static DaemonChoice FromEnvironment();
  absl::StatusOr<ClientOptions> Options() const;
  absl::StatusOr<Client> Connect() const;
  // Inside a command, its user's own token goes before that of its app.
  void PreferPerson() { prefers_person_ = true; }
  // Adds only the client certificate that was given.
  absl::StatusOr<ClientOptions> WithCertificate(absl::StatusOr<ClientOptions> options) const;

 protected:
  ClientProfile& given() { return given_; }

 private:
  ClientProfile given_;
  bool prefers_person_ = false;
};

}  // namespace fairshare
