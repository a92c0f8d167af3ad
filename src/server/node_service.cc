#include "api/specs.h"
#include "fairshare/v1/node_service.grpc.pb.h"
#include "server/heartbeats.h"
#include "server/services.h"
#include "server/unary.h"

namespace fairshare {
namespace {

absl::Status Register(Call call, const Heartbeats& heartbeats,
                      const v1::RegisterNodesRequest& request) {
  if (request.nodes().empty()) return Invalid("the request lists no nodes");
  if (request.nodes_size() > limits::kNodesPerMessage) {
    return Invalid("the request has more than the limit of ", limits::kNodesPerMessage, " nodes");
  }
  std::vector<Registration> nodes;
  for (const v1::NodeRegistration& node : request.nodes()) {
    RETURN_IF_ERROR(call.caller.CheckSpeaksFor(node.name()));
    const Node* const known = node.exclusive() ? call.view().nodes.Find(node.name()) : nullptr;
    if (known != nullptr && known->state == NodeState::kReady && heartbeats.HasStream(*known) &&
        known->facts.spec.boot_id != node.boot_id())
      return WrongState("another agent is connected as node ", Quoted(node.name()),
                        "; each needs a name of its own");
    nodes.push_back(FromProto(node));
  }
  return call.scheduler.Register(std::move(nodes));
}

class NodeService final : public v1::NodeService::CallbackService {
 public:
  NodeService(Entrance entrance, Heartbeats& heartbeats, absl::Duration heartbeat_interval)
      : entrance_(entrance), heartbeat_interval_(heartbeat_interval), heartbeats_(heartbeats) {}

  UnaryReactor* RegisterNodes(Context* context, const v1::RegisterNodesRequest* request,
                              v1::RegisterNodesResponse* response) override {
    response->set_heartbeat_interval_seconds(absl::ToDoubleSeconds(heartbeat_interval_));
    return UnaryCall{entrance_, Access::kNodes, context, request}.Mutate([=, this](Call call) {
      response->set_term(heartbeats_.term());
      return Register(call, heartbeats_, *request);
    });
  }

  UnaryReactor* Heartbeat(Context* context, const v1::HeartbeatRequest* request,
                          v1::HeartbeatResponse* response) override {
    return UnaryCall{entrance_, Access::kNodes, context, request}.Run(
        [=, this](Call call) { return heartbeats_.Apply(call.scheduler, call.caller, *request); },
        [=, this](Call call, Node* node) {
          heartbeats_.AnswerUnary(call.view(), *node, *response);
          return absl::OkStatus();
        });
  }

  Heartbeats::Reactor* StreamHeartbeats(Context* context) override {
    return heartbeats_.Open(entrance_.gate.AdmitStream(*context, Access::kNodes));
  }

  UnaryReactor* UnregisterNode(Context* context, const v1::UnregisterNodeRequest* request,
                               v1::UnregisterNodeResponse* /*response*/) override {
    return UnaryCall{entrance_, Access::kNodes, context, request}.Mutate([=](Call call) {
      RETURN_IF_ERROR(call.caller.CheckSpeaksFor(request->node()));
      return call.scheduler.Unregister(request->node());
    });
  }

  UnaryReactor* Vouch(Context* context, const v1::VouchRequest* request,
                      v1::VouchResponse* response) override {
    return UnaryCall{entrance_, Access::kNodes, context, request}.Mutate([=, this](Call call) {
      RETURN_IF_ERROR(CheckName("the node name", request->node()));
      RETURN_IF_ERROR(call.caller.CheckSpeaksFor(request->node()));
      if (!call.caller.ToStored().token().vouches())
        return absl::PermissionDeniedError(
            "the node's token was not made with --vouches, so it cannot sign accounts in");
      ASSIGN_OR_RETURN(*response->mutable_secret(),
                       entrance_.tokens.Vouch(*request, &call.caller, absl::Now()));
      return absl::OkStatus();
    });
  }

 private:
  Entrance entrance_;
  absl::Duration heartbeat_interval_;
  Heartbeats& heartbeats_;
};

}  // namespace

Endpoint MakeNodeService(Entrance entrance, Heartbeats& heartbeats,
                         absl::Duration heartbeat_interval) {
  return {.service = std::make_shared<NodeService>(entrance, heartbeats, heartbeat_interval),
          .pusher = &heartbeats};
}

}  // namespace fairshare
