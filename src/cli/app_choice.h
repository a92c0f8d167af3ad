// The arguments of the commands that act on several apps.
#pragma once

#include "cli/command.h"
#include "client/lookup.h"

namespace fairshare {

// Apps by name, or all the live ones that some filters choose.
struct AppChoice {
  void AddTo(CliCommand& command);
  // Filters choose only among the apps that the caller may change, unless they name a user.
  absl::Status ForEach(Client& client, absl::FunctionRef<absl::Status(const v1::App&)> act) const;

  std::vector<std::string> names;
  v1::ListAppsRequest filter;
};

}  // namespace fairshare
