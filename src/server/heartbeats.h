// Heartbeats, unary and streamed, and the pushing of orders to nodes on streams.
#pragma once

#include <grpcpp/support/server_callback.h>

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "auth/app_tokens.h"
#include "fairshare/v1/node_service.pb.h"
#include "server/gate.h"
#include "server/inbox.h"
#include "server/log_relay.h"

namespace fairshare {

// All but Open run on the loop.
class Heartbeats final : public Pusher {
 public:
  using Reactor =
      grpc::ServerBidiReactor<v1::StreamHeartbeatsRequest, v1::StreamHeartbeatsResponse>;

  Heartbeats(Inbox& inbox, const AppTokens& app_tokens) : inbox_(inbox), app_tokens_(app_tokens) {}

  // Nodes refuse the answers of an older term than they have seen.
  uint64_t term() const { return term_; }
  void set_term(uint64_t term) { term_ = term; }

  Reactor* Open(absl::StatusOr<StreamPass> pass);

  absl::StatusOr<Node*> Apply(Scheduler& scheduler, const Credential& caller,
                              const v1::HeartbeatRequest& request);
  bool HasStream(const Node& node) const { return streams_.contains(node.id()); }
  void AnswerUnary(const CoreView& view, Node& node, v1::HeartbeatResponse& response);

  absl::Status AskForLogs(const CoreView& view, const Node& node, const std::string& user,
                          const v1::ReadLogsRequest& request, std::shared_ptr<LogCall> call);

  absl::Status OrderTunnel(const Node& node, v1::TunnelOrder order);

  void Push(const CoreView& view, Outbox& outbox) override;
  void Drop(const absl::Status& status) override;

 private:
  class NodeStream;
  class Responses;
  class Beats;

  // Encodes `orders_`. The result holds until the next call.
  const std::string& Encode(const CoreView& view, const Node& node);

  Inbox& inbox_;
  const AppTokens& app_tokens_;
  uint64_t term_ = 0;
  LogRelay logs_;
  std::map<NodeId, v1::HeartbeatResponse> tunnel_orders_;
  // Where each node last beat, if that was a stream.
  absl::flat_hash_map<NodeId, std::shared_ptr<NodeStream>> streams_;
  // Kept for their capacity.
  std::vector<Exit> exits_;
  Orders orders_;
  std::string encoded_;
};

}  // namespace fairshare
