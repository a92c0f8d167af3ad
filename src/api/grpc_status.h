// A status as it crosses gRPC: its code, its message, and whether it is from TooBusy.
#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/status.h"

namespace fairshare {

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);
absl::Status StatusFromWire(int code, const std::string& message, const std::string& details);

}  // namespace fairshare
