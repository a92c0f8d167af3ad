// Reads a command's output from the node's files, and from the user's own.
#pragma once

#include <optional>
#include <string>

#include "fairshare/v1/node_service.pb.h"

namespace fairshare {

// Nothing if there is no such directory. It does not set `done`. It may wait long for a network
// file system, and for a moment gives the calling thread the user's rights to files.
std::optional<v1::Logs> ReadLogs(const std::string& directory, const v1::LogQuery& query);

}  // namespace fairshare
