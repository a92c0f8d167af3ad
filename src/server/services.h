// The gRPC services. Their handlers reach the core only by posting tasks to the inbox.
#pragma once

#include <memory>

#include "absl/time/time.h"
#include "server/gate.h"
#include "server/inbox.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace fairshare {

class Engine;
class Archive;
class Heartbeats;
class Monitor;

// What every service needs. The tokens may be changed only from the loop.
struct Entrance {
  Inbox& inbox;
  Gate& gate;
  TokenTable& tokens;
  Monitor& monitor;
  Archive& archive;
};

struct Endpoint {
  std::shared_ptr<grpc::Service> service;
  Pusher* pusher = nullptr;  // If it pushes.
};

Endpoint MakeNodeService(Entrance entrance, Heartbeats& heartbeats,
                         absl::Duration heartbeat_interval);
Endpoint MakeAppService(Entrance entrance, Heartbeats& heartbeats);
Endpoint MakeQueryService(Entrance entrance);
Endpoint MakeAdminService(Entrance entrance, Engine& engine);
Endpoint MakeUsageService(Entrance entrance);
Endpoint MakeTunnelService(Entrance entrance, Heartbeats& heartbeats);
Endpoint MakePlanService(Entrance entrance, Engine& engine);
Endpoint MakeEventService(Entrance entrance);
Endpoint MakeReflectionService(Entrance entrance);

}  // namespace fairshare
