// Asks the daemon for what a command's arguments name.
#pragma once

#include <string>
#include <vector>

#include "api/client.h"
#include "client/exit_status.h"
#include "fairshare/v1/query_service.pb.h"
#include "fairshare/v1/types.pb.h"

namespace fairshare {

// A name that is refused does not keep the others from their turn. The error has a line for each.
absl::Status ForEachNamed(const std::vector<std::string>& names,
                          absl::FunctionRef<absl::Status(const std::string&)> act);

// By id or by name.
absl::StatusOr<v1::App> FindApp(Client& client, const std::string& id_or_name);
absl::StatusOr<v1::ExplainAppResponse> ExplainById(Client& client, uint64_t app);
absl::StatusOr<std::vector<v1::App>> FindApps(Client& client,
                                              const std::vector<std::string>& ids_or_names);

// By index. It is an error if there are none.
absl::StatusOr<std::vector<v1::Allocation>> FindRunning(Client& client, const v1::App& app,
                                                        const std::vector<int64_t>& indexes = {});

// The app's request of that name, or its only one.
absl::StatusOr<v1::Request> FindRequest(Client& client, uint64_t app, const std::string& name);
// The same, but an array may be several, each of which continues the last.
absl::StatusOr<std::vector<v1::Request>> FindRequests(Client& client, uint64_t app,
                                                      const std::string& name);

}  // namespace fairshare
