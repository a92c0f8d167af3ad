// Finds a node with room for a shape, among those that its selector matches, without a scan.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"
#include "scheduler/model/node.h"
#include "scheduler/model/shape.h"
#include "scheduler/placement/room.h"
#include "scheduler/placement/selectors.h"

namespace fairshare {

// Nodes without GPUs come first, so that other work leaves the GPU nodes alone while it can. Then
// the fullest come first, which keeps whole nodes free for large requests.
PackingKey PackingKeyOf(const Node& node);

// At least what any work could take there.
inline Sketch RoomSketchOf(const Node& node) {
  return node.reserves ? Sketch(Unused(node), node.kinds) : Sketch(node.free, node.kinds);
}

// The node's value under the label that a gang's nodes must share, or null if it has none.
const std::string* SharedLabelOf(const Node& node, const Shape& shape);

// False if none of the waiting work can use any of the gaps. `now` is in Unix seconds.
inline bool MayUseGap(const WaitingSummary& waiting, const RoomSummary& gap, int64_t now) {
  const uint64_t common = waiting.marks & gap.pools;
  return (common & ~WaitingSummary::kWithoutTimeLimit) != 0 &&
         ((common & WaitingSummary::kWithoutTimeLimit) != 0 ||
          waiting.shortest_stay <= static_cast<float>(gap.gap_ends - now)) &&
         waiting.MayFitIn(gap.largest);
}

class NodeIndex {
 public:
  NodeIndex();

  // A node's labels and capacity must not change while it is in the index.
  void Add(Node& node);
  void Remove(Node& node);

  // Its room or state changed. The index catches up when it is next asked, so a release and a
  // grant on the same node cost it nothing.
  void NoteChange(Node& node) {
    if (!std::exchange(node.unindexed, true)) unindexed_.push_back(&node);
    if (node.has_gap || (!node.plain && !node.holds.empty())) IndexGap(node);
  }
  void NoteMoreRoom(Node& node) {
    gainers_[++room_version_ % gainers_.size()] = node.pools.empty() ? nullptr : &node;
  }
  // The nodes that have gained room after that room_version(), if they are few enough to be known.
  std::optional<std::vector<Node*>> GainersSince(uint64_t version) const;
  // By id, and not only those that take work.
  void VisitLabelled(const std::string& key, const std::string& value,
                     absl::FunctionRef<void(Node&)> visit) const;
  // After this it points at no node that is outside it.
  void CatchUp();
  // Catching up with all the nodes of a large cluster at once would be a long pause.
  static constexpr size_t kMostBehind = 4096;
  void CatchUpIfFarBehind() {
    if (unindexed_.size() > kMostBehind) CatchUp();
  }

  // The selector's values must be sorted.
  NodePool& PoolFor(const Selector& selector);
  size_t CountMatching(const Selector& selector) const;
  // The smallest that matches and has these amounts in all, or null.
  const Node* FindLargeEnough(const Selector& selector, const Quantities& amounts) const;
  void DropIfUnused(NodePool& pool);
  // Those that have gained or lost a node since the last call.
  std::vector<NodePool*> TakeChangedPools();

  // The first in packing order, or null.
  using Consent = absl::FunctionRef<bool(Node&)>;  // Only picky nodes are asked.
  Node* FindRoom(Shape& shape, const Queue& leaf, Consent consents);
  static Node* FindRoomAmong(const NodeOrder& nodes, const Shape& shape, const Queue& leaf,
                             Consent consents);
  // All of a gang. With no leaf, reservations are ignored.
  static bool CouldEverHold(const Shape& shape, const Queue* leaf = nullptr);

  enum class Order : uint8_t { kFullestFirst, kEmptiestFirst };
  // Calls `stop_at` for the pool's nodes that may have `room`, until it returns true. In either
  // order, nodes without GPUs come first. It goes by their room at the last CatchUp.
  static void Visit(const NodePool& pool, const Sketch& room, Order order,
                    absl::FunctionRef<bool(Node&)> stop_at);
  // The same for those that may be large enough, smallest first.
  static void VisitLargeEnough(const Shape& shape, absl::FunctionRef<bool(Node&)> stop_at);
  // The nodes on which held room lies idle, and which let in work that is gone in time.
  const NodeOrder& gaps() const { return gaps_; }
  // Calls `stop_at` for those that the group may fit in, until it returns true.
  void VisitGaps(const ShapeGroup& group, absl::Time now,
                 absl::FunctionRef<bool(Node&)> stop_at) const;

  // The sum over its nodes, held or not, at the last CatchUp.
  const Quantities& unused() const { return unused_; }
  uint64_t room_version() const { return room_version_; }
  static bool InPool(const Node& node, const NodePool& pool) {
    return pool.selector.empty() || node.pools.contains(pool.id);
  }

  // Each node counts once for every pool that it is in.
  size_t memberships() const { return memberships_; }
  const std::map<Selector, NodePool>& pools() const { return pools_; }

 private:
  using Label = std::pair<std::string, std::string>;

  void Join(Node& node, NodePool& pool);
  void IndexGap(Node& node);
  void CountUnused(Node& node);
  void NotePoolChange(NodePool& pool, bool NodePool::* how);
  template <typename Visitor>
  void ForEachMatching(const Selector& selector, const Visitor& visit) const;

  std::map<Selector, NodePool> pools_;
  NodePool* everywhere_;
  uint64_t last_pool_id_ = 0;
  // The two ways in which pools and nodes find each other. A pool is listed under each value of
  // its first key that excludes nothing, or else under the empty label.
  absl::btree_map<std::pair<Label, NodeId>, Node*> nodes_by_label_;
  absl::btree_map<std::pair<Label, uint64_t>, NodePool*> pools_by_label_;
  std::vector<NodePool*> changed_pools_;
  std::vector<Node*> unindexed_;
  NodeOrder gaps_;
  Quantities unused_;
  uint64_t room_version_ = 1;
  std::array<Node*, 64> gainers_{};  // By version.
  size_t memberships_ = 0;
};

}  // namespace fairshare
