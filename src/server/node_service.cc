#include "api/specs.h"
#include "fairshare/v1/node_service.grpc.pb.h"
#include "server/heartbeats.h"
#include "server/services.h"
#include "server/unary.h"

namespace fairshare {
namespace {

using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;

absl::Status Register(Scheduler& scheduler, const v1::RegisterNodesRequest& request) {
  if (request.nodes().empty()) return Invalid("the request lists no nodes");
  if (request.nodes_size() > limits::kNodesPerMessage) {
    return Invalid("the request has more than the limit of ", limits::kNodesPerMessage, " nodes");
  }
  std::vector<Registration> nodes;
  for (const v1::NodeRegistration& node : request.nodes()) nodes.push_back(FromProto(node));
  return scheduler.Register(std::move(nodes));
}

class NodeService final : public v1::NodeService::CallbackService {
 public:
  NodeService(Inbox& inbox, absl::Duration heartbeat_interval)
      : inbox_(inbox), heartbeat_interval_(heartbeat_interval), heartbeats_(inbox) {}

  Pusher& pusher() { return heartbeats_; }

  Reactor* RegisterNodes(Context* context, const v1::RegisterNodesRequest* request,
                         v1::RegisterNodesResponse* response) override {
    response->set_heartbeat_interval_seconds(absl::ToDoubleSeconds(heartbeat_interval_));
    return UnaryCall{inbox_, Lane::kNodes, context, request}.Mutate(
        [=](Scheduler& scheduler) { return Register(scheduler, *request); });
  }

  Reactor* Heartbeat(Context* context, const v1::HeartbeatRequest* request,
                     v1::HeartbeatResponse* response) override {
    return UnaryCall{inbox_, Lane::kNodes, context, request}.Run(
        [=, this](Scheduler& scheduler) { return heartbeats_.Apply(scheduler, *request); },
        [=, this](Scheduler& scheduler, Node* node) {
          heartbeats_.AnswerUnary(scheduler.state(), *node, *response);
          return absl::OkStatus();
        });
  }

  Heartbeats::Reactor* StreamHeartbeats(Context* /*context*/) override {
    return heartbeats_.Open();
  }

  Reactor* UnregisterNode(Context* context, const v1::UnregisterNodeRequest* request,
                          v1::UnregisterNodeResponse* /*response*/) override {
    return UnaryCall{inbox_, Lane::kNodes, context, request}.Mutate(
        [=](Scheduler& scheduler) { return scheduler.Unregister(request->node()); });
  }

 private:
  Inbox& inbox_;
  absl::Duration heartbeat_interval_;
  Heartbeats heartbeats_;
};

}  // namespace

Endpoint MakeNodeService(Inbox& inbox, absl::Duration heartbeat_interval) {
  const auto service = std::make_shared<NodeService>(inbox, heartbeat_interval);
  return {.service = service, .pusher = &service->pusher()};
}

}  // namespace fairshare
