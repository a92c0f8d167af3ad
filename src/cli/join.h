// The text by which a node joins: the way to the daemon and a token, in one word.
#pragma once

#include <string>

#include "api/client.h"

namespace fairshare {

std::string EncodeJoin(const ClientOptions& options);
absl::StatusOr<ClientOptions> DecodeJoin(const std::string& text);

}  // namespace fairshare
