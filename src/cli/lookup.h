// Asks the daemon for what a command's arguments name.
#pragma once

#include <string>
#include <vector>

#include "api/client.h"
#include "fairshare/v1/types.pb.h"

namespace fairshare {

// A name that is refused does not keep the others from their turn. The error has a line for each.
absl::Status ForEachNamed(const std::vector<std::string>& names,
                          absl::FunctionRef<absl::Status(const std::string&)> act);

// By id or by name.
absl::StatusOr<v1::App> FindApp(Client& client, const std::string& id_or_name);
absl::StatusOr<std::vector<v1::App>> FindApps(Client& client,
                                              const std::vector<std::string>& ids_or_names);

// The app's request of that name, or its only one.
absl::StatusOr<v1::Request> FindRequest(Client& client, uint64_t app, const std::string& name);

}  // namespace fairshare
