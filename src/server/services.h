// The gRPC services. Their handlers only post tasks to the inbox.
#pragma once

#include <memory>

#include "absl/time/time.h"
#include "server/inbox.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace fairshare {

struct Endpoint {
  std::shared_ptr<grpc::Service> service;
  Pusher* pusher = nullptr;  // Part of the service, if it pushes.
};

Endpoint MakeNodeService(Inbox& inbox, absl::Duration heartbeat_interval);
Endpoint MakeAppService(Inbox& inbox);
Endpoint MakeQueryService(Inbox& inbox);

}  // namespace fairshare
