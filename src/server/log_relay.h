// Matches clients' calls for output with the answers of nodes. The daemon keeps no output itself.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/node_service.pb.h"
#include "server/unary.h"

namespace fairshare {

// It is finished once, by whichever thread comes first.
class LogCall final : public Delivery {
 public:
  LogCall(UnaryReactor& reactor, v1::ReadLogsResponse& response)
      : reactor_(reactor), response_(response) {}

  // Before Send.
  void SetOutcome(absl::StatusOr<v1::Logs> outcome) { outcome_ = std::move(outcome); }
  void Send() override;
  void Fail(const absl::Status& status) override;

 private:
  UnaryReactor& reactor_;
  v1::ReadLogsResponse& response_;
  absl::StatusOr<v1::Logs> outcome_;
  std::atomic<bool> finished_ = false;
};

// It runs on the loop.
class LogRelay {
 public:
  absl::Status Ask(const Node& node, const std::string& user, const v1::ReadLogsRequest& request,
                   std::shared_ptr<LogCall> call, absl::Time now);
  // Answers that are late, or from another node, are dropped.
  void TakeAnswer(const Node& node, const v1::LogAnswer& answer);
  // The queries that have yet to be sent, as a message for each node.
  std::map<NodeId, v1::HeartbeatResponse> TakeUnsent() { return std::exchange(unsent_, {}); }
  // Adds the calls that have been answered, or have waited too long.
  void Deliver(absl::Time now, Outbox& outbox);
  // Its stream has gone, and the queries with it.
  void GiveUpOn(NodeId node);
  void Drop(const absl::Status& status);

 private:
  struct Waiting {
    NodeId node;
    absl::Time deadline;
    std::string user;
    std::shared_ptr<LogCall> call;
  };

  void Finish(uint64_t id, absl::StatusOr<v1::Logs> outcome);

  uint64_t last_id_ = 0;
  std::map<uint64_t, Waiting> waiting_;
  absl::flat_hash_map<NodeId, std::set<uint64_t>> by_node_;
  std::map<NodeId, v1::HeartbeatResponse> unsent_;
  Outbox finished_;
};

}  // namespace fairshare
