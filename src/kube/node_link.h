// Speaks to the daemon for all the nodes, as their agents would.
#pragma once

#include <thread>

#include "api/client.h"
#include "base/mailbox.h"
#include "kube/objects.h"

namespace fairshare::kube {

// It tells a node from an earlier one of the same name.
inline constexpr const char* kUidLabel = "kubernetes/uid";

class NodeLink {
 public:
  // `kinds` are those that the daemon has already.
  NodeLink(Client& client, std::set<std::string> kinds, const Doorbell& bell);
  NodeLink(const NodeLink&) = delete;
  NodeLink& operator=(const NodeLink&) = delete;
  ~NodeLink() { stream_->Cancel(); }

  // Before a node's first offer: the daemon has this allocation there.
  void NoteRunning(const std::string& node, uint64_t allocation);
  // The daemon has room for few kinds, so nodes offer those that pods ask for. Returns whether any
  // is new.
  bool NoteWanted(const Amounts& size);
  // `taken` is by the pods that the daemon does not know of. Register sends what has changed.
  void Offer(const NodeFacts& facts, const Amounts& taken, bool drains);
  // The daemon then repeats the orders that have not been carried out.
  void RegisterAgain(const std::string& node);
  absl::Status Register();
  absl::Status Remove(const std::string& node);
  // Empty if it has not been offered.
  std::string UidOf(const std::string& node) const;
  // The most that one node has had of each kind.
  const Amounts& largest() const { return largest_; }

  void Report(const std::string& node, const v1::Exit& exit);
  void Protect(const std::string& node, uint64_t allocation);
  // No start is in them twice.
  absl::StatusOr<std::vector<v1::HeartbeatResponse>> TakeOrders();
  // Sends the news, and a heartbeat of every node when that is due.
  absl::Status Beat();

 private:
  struct Member {
    v1::NodeRegistration offer;
    uint64_t cursor = 0;
    std::set<uint64_t> running;
    std::map<uint64_t, v1::Exit> exits;  // Until they are acknowledged.
    std::vector<uint64_t> to_protect;
  };

  void Acknowledge();

  Client& client_;
  std::set<std::string> kinds_;
  std::set<std::string> wanted_ = {"cpu", "disk", "gpu", "memory"};
  Amounts largest_;
  std::map<std::string, Member> members_;
  std::set<std::string> to_register_;
  std::set<std::string> with_news_;
  absl::Duration interval_ = absl::Seconds(1);
  absl::Time all_are_due_ = absl::InfinitePast();
  absl::Time sent_at_;
  uint64_t sent_ = 0;
  std::optional<v1::StreamHeartbeatsRequest> unanswered_;
  std::unique_ptr<HeartbeatStream> stream_;
  Mailbox<absl::StatusOr<v1::StreamHeartbeatsResponse>> arrivals_;
  std::jthread reader_;
};

}  // namespace fairshare::kube
