#include "kube/node_link.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "base/limits.h"
#include "base/steady_clock.h"
#include "kube/fit.h"

namespace fairshare::kube {

namespace {

constexpr int kNodesPerCall = 500;
constexpr absl::Duration kLongestSilence = absl::Seconds(30);

}  // namespace

NodeLink::NodeLink(Client& client, std::set<std::string> kinds, const Doorbell& bell)
    : client_(client),
      kinds_(std::move(kinds)),
      stream_(client.OpenHeartbeatStream()),
      arrivals_(bell),
      reader_([this] {
        absl::Status status;
        for (v1::StreamHeartbeatsResponse response; (status = stream_->Read(response)).ok();)
          arrivals_.Post(std::move(response));
        arrivals_.Post(status);
      }) {}

void NodeLink::NoteRunning(const std::string& node, uint64_t allocation) {
  Member& member = members_[node];
  member.running.insert(allocation);
  member.cursor = std::max(member.cursor, allocation);
}

bool NodeLink::NoteWanted(const Amounts& size) {
  const size_t before = wanted_.size();
  for (const auto& [kind, amount] : size) wanted_.insert(kind);
  return wanted_.size() > before;
}

void NodeLink::Offer(const NodeFacts& facts, const Amounts& taken, bool drains) {
  v1::NodeRegistration offer;
  offer.set_name(facts.name);
  offer.set_boot_id(facts.uid);
  auto& labels = *offer.mutable_labels();
  labels.insert({{kClusterLabel, "node"}, {kUidLabel, facts.uid}});
  for (const auto& [key, value] : facts.labels) {
    if (labels.size() < limits::kLabels && key.size() <= limits::kNameBytes && key != "node")
      labels.insert({key, value});
  }
  for (const auto& [kind, amount] : facts.allocatable) {
    largest_[kind] = std::max(largest_[kind], amount);
    if (wanted_.contains(kind) && kinds_.size() < limits::kResourceKinds) kinds_.insert(kind);
    const int64_t left = std::min<int64_t>(amount - AmountIn(taken, kind),
                                           kind == "gpu" ? limits::kDevices : amount);
    if (!kinds_.contains(kind)) continue;
    (*offer.mutable_capacity())[kind] = ApiAmount(kind, std::max<int64_t>(left, 0));
  }
  if (drains) offer.set_fault("cordoned");
  // A node must offer something, and no pod fits in this.
  if (std::ranges::none_of(offer.capacity(), [](const auto& each) { return each.second > 0; }))
    (*offer.mutable_capacity())["memory"] = 1;
  Member& member = members_[facts.name];
  if (google::protobuf::util::MessageDifferencer::Equals(offer, member.offer)) return;
  member.offer = std::move(offer);
  to_register_.insert(facts.name);
}

void NodeLink::RegisterAgain(const std::string& node) {
  if (members_.contains(node)) to_register_.insert(node);
}

absl::Status NodeLink::Register() {
  while (!to_register_.empty()) {
    v1::RegisterNodesRequest request;
    while (!to_register_.empty() && request.nodes_size() < kNodesPerCall) {
      const Member& member = members_.at(to_register_.extract(to_register_.begin()).value());
      v1::NodeRegistration& node = *request.add_nodes() = member.offer;
      node.set_order_cursor(member.cursor);
      for (const uint64_t id : member.running) node.add_running()->set_allocation_id(id);
      for (const auto& [id, exit] : member.exits) *node.add_exits() = exit;
      with_news_.insert(node.name());
    }
    ASSIGN_OR_RETURN(const auto response, client_.Call<v1::RegisterNodesResponse>(request));
    interval_ = absl::Seconds(response.heartbeat_interval_seconds());
  }
  return absl::OkStatus();
}

absl::Status NodeLink::Remove(const std::string& node) {
  members_.erase(node);
  to_register_.erase(node);
  with_news_.erase(node);
  v1::RemoveNodeRequest request;
  request.set_node(node);
  request.set_force(true);
  const absl::Status status = client_.Call<v1::RemoveNodeResponse>(request).status();
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

std::string NodeLink::UidOf(const std::string& node) const {
  const auto member = members_.find(node);
  return member == members_.end() ? "" : member->second.offer.boot_id();
}

void NodeLink::Report(const std::string& node, const v1::Exit& exit) {
  const auto member = members_.find(node);
  if (member == members_.end()) return;
  member->second.running.erase(exit.allocation_id());
  member->second.exits.try_emplace(exit.allocation_id(), exit);
  with_news_.insert(node);
}

void NodeLink::Protect(const std::string& node, uint64_t allocation) {
  const auto member = members_.find(node);
  if (member == members_.end()) return;
  member->second.to_protect.push_back(allocation);
  with_news_.insert(node);
}

void NodeLink::Acknowledge() {
  const std::optional<v1::StreamHeartbeatsRequest> answered =
      std::exchange(unanswered_, std::nullopt);
  if (!answered) return;
  for (const v1::HeartbeatRequest& heartbeat : answered->heartbeats()) {
    const auto member = members_.find(heartbeat.node());
    if (member == members_.end()) continue;
    for (const v1::Exit& exit : heartbeat.exits()) member->second.exits.erase(exit.allocation_id());
  }
}

absl::StatusOr<std::vector<v1::HeartbeatResponse>> NodeLink::TakeOrders() {
  std::vector<v1::HeartbeatResponse> all;
  for (absl::StatusOr<v1::StreamHeartbeatsResponse>& arrival : arrivals_.TakeAll()) {
    RETURN_IF_ERROR(arrival.status());
    for (v1::HeartbeatResponse& orders : *arrival->mutable_nodes()) {
      const auto found = members_.find(orders.node());
      if (found == members_.end()) continue;
      if (orders.resync() || !orders.error().empty())
        return WrongState("the daemon is unsure of node ", orders.node(), " ", orders.error());
      Member& member = found->second;
      auto& starts = *orders.mutable_start();
      starts.erase(starts.begin(), std::ranges::find_if(starts, [&](const v1::StartOrder& order) {
                     return order.allocation().id() > member.cursor;
                   }));
      for (const v1::StartOrder& order : starts) member.running.insert(order.allocation().id());
      member.cursor = std::max(member.cursor, orders.order_cursor());
      if (orders.more()) with_news_.insert(orders.node());
      all.push_back(std::move(orders));
    }
    if (arrival->answered() == sent_) Acknowledge();
  }
  return all;
}

absl::Status NodeLink::Beat() {
  const absl::Time now = SteadyNow();
  if (unanswered_)
    return now < sent_at_ + kLongestSilence
               ? absl::OkStatus()
               : absl::UnavailableError("the daemon has stopped answering");
  if (now >= all_are_due_) {
    for (const auto& [name, member] : members_) with_news_.insert(name);
    all_are_due_ = now + interval_;
  }
  if (with_news_.empty()) return absl::OkStatus();
  v1::StreamHeartbeatsRequest& request = unanswered_.emplace();
  while (!with_news_.empty() && request.heartbeats_size() < limits::kNodesPerMessage) {
    v1::HeartbeatRequest& heartbeat = *request.add_heartbeats();
    heartbeat.set_node(with_news_.extract(with_news_.begin()).value());
    Member& member = members_.at(heartbeat.node());
    heartbeat.set_order_cursor(member.cursor);
    for (const auto& [id, exit] : member.exits) *heartbeat.add_exits() = exit;
    for (const uint64_t id : std::exchange(member.to_protect, {})) heartbeat.add_protected_(id);
  }
  ++sent_;
  sent_at_ = now;
  // If it fails, the reader says why.
  stream_->Write(request);
  return absl::OkStatus();
}

}  // namespace fairshare::kube
