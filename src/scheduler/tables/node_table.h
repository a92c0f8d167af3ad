// Owns the nodes, lost ones included, and finds them by name or id.
#pragma once

#include <memory>
#include <string>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/model/node.h"

namespace fairshare {

class NodeTable {
 public:
  using ById = absl::btree_map<NodeId, std::unique_ptr<Node>>;

  NodeId NextId() { return last_id_ = NodeId{Number(last_id_) + 1}; }

  NodeId last_id() const { return last_id_; }
  void SkipThrough(NodeId id) { last_id_ = id; }

  // The node starts out lost: it is no part of the cluster until it is admitted.
  Node& Add(NodeFacts facts) {
    Node& node = *(by_id_[facts.id] = std::make_unique<Node>());
    node.facts = std::move(facts);
    node.state = NodeState::kLost;
    ++in_state_[static_cast<size_t>(node.state)];
    by_name_[node.facts.spec.name] = &node;
    NoteStanding(node);
    return node;
  }

  void Erase(Node& node) {
    --in_state_[static_cast<size_t>(node.state)];
    by_name_.erase(node.facts.spec.name);
    away_.erase(node.id());
    by_id_.erase(node.id());
  }

  void SetState(Node& node, NodeState state) {
    --in_state_[static_cast<size_t>(std::exchange(node.state, state))];
    ++in_state_[static_cast<size_t>(state)];
    NoteStanding(node);
  }

  void SetDraining(Node& node, bool draining) {
    draining_ += (draining ? 1 : 0) - (std::exchange(node.draining, draining) ? 1 : 0);
    NoteStanding(node);
  }
  int64_t draining() const { return draining_; }

  // The sum over the nodes in service. The tree learns of it once for a batch of changes.
  const Quantities& capacity() const { return capacity_; }
  void CountInService(const Node& node, int64_t times) {
    capacity_.AddTimes(node.capacity.quantities(), node.kinds, times);
    if (node.reserves) reserving_ += times;
    ++service_version_;
  }
  int64_t reserving() const { return reserving_; }
  // It rises whenever a node enters or leaves service.
  uint64_t service_version() const { return service_version_; }

  // After a restart, until each node has registered or is lost, the core's view is partial.
  void NoteUnheard(const Node& node) { unheard_.insert(node.id()); }
  void NoteHeard(const Node& node) { unheard_.erase(node.id()); }
  bool AllAreHeard() const { return unheard_.empty(); }
  // When most nodes fall silent together, the fault is more likely on this side of the network.
  bool MostAreSilent() const {
    const size_t silent = CountIn(NodeState::kUnreachable);
    return silent > 1 && 2 * silent > in_cluster();
  }

  const ById& by_id() const { return by_id_; }
  // Those that take no work.
  const absl::btree_map<NodeId, Node*>& away() const { return away_; }
  size_t CountIn(NodeState state) const { return in_state_[static_cast<size_t>(state)]; }
  size_t in_cluster() const { return by_id_.size() - CountIn(NodeState::kLost); }

  Node* Find(NodeId id) const {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second.get();
  }

  Node* Find(absl::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  absl::StatusOr<Node*> Require(absl::string_view name) const {
    if (Node* const node = Find(name)) return node;
    RETURN_IF_ERROR(CheckName("the node name", name));
    return NotFound("no node named ", Quoted(name), " is registered");
  }

 private:
  void NoteStanding(Node& node) {
    if (node.takes_work()) {
      away_.erase(node.id());
    } else {
      away_[node.id()] = &node;
    }
  }

  ById by_id_;
  absl::btree_map<NodeId, Node*> away_;
  absl::flat_hash_map<std::string, Node*> by_name_;
  std::array<size_t, 3> in_state_{};
  absl::flat_hash_set<NodeId> unheard_;
  int64_t draining_ = 0;
  Quantities capacity_;
  int64_t reserving_ = 0;
  uint64_t service_version_ = 0;
  NodeId last_id_{};
};

}  // namespace fairshare
