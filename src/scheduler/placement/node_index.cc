#include "scheduler/placement/node_index.h"

#include <algorithm>

#include "scheduler/accounting/entries.h"

namespace fairshare {
namespace {

// In the order by room, these take the place of the bits of pools.
constexpr uint64_t kWithoutGpus = 1;
constexpr uint64_t kWithGpus = 2;

// Bit 0 stands for the empty selector alone, which every node matches.
uint64_t BitOfPool(uint64_t id) { return id == 0 ? 1 : uint64_t{2} << (id % 61); }

PackingKey KeyFor(const Node& node, const Quantities& room) {
  return {node.kinds.Has(kGpu) ? 1 : 0, room[kGpu], room[kCpu], room[kMemory],
          static_cast<int64_t>(Number(node.id()))};
}

void IndexRoom(Node& node, NodePool& pool, PoolMembership& membership) {
  if (node.takes_work()) {
    pool.by_room.Put(membership.by_room, PackingKeyOf(node),
                     {RoomSketchOf(node), node.kinds.Has(kGpu) ? kWithGpus : kWithoutGpus});
  } else {
    pool.by_room.Remove(membership.by_room);
  }
}

void Leave(NodePool& pool, PoolMembership& membership) {
  pool.by_room.Remove(membership.by_room);
  pool.by_capacity.Remove(membership.by_capacity);
  --pool.nodes;
  if (membership.by_room.owner().reserves) --pool.reserving;
}

template <typename Test>
Node* FirstThatHolds(const NodeOrder& order, const Shape& shape, uint64_t pools,
                     const Test& holds) {
  Node* found = nullptr;
  order.Visit(
      [&](const RoomSummary& room) {
        return (room.pools & pools) == pools && shape.sketch.MayFitIn(room.largest);
      },
      [&](const NodeOrder::Entry& entry) {
        if (holds(entry.owner())) found = &entry.owner();
        return found != nullptr;
      });
  return found;
}

template <typename Map, typename Label, typename Visitor>
void ForEachUnder(const Map& map, const Label& label, const Visitor& visit) {
  for (auto at = map.lower_bound({label, {}}); at != map.end() && at->first.first == label; ++at) {
    visit(*at->second);
  }
}

// Labels of which every node that matches has one. Every node has the empty one.
std::vector<std::pair<std::string, std::string>> AnchorsOf(const Selector& selector) {
  std::vector<std::pair<std::string, std::string>> labels;
  for (const auto& [key, values] : selector) {
    if (Excludes(key)) continue;
    for (const std::string& value : values) labels.emplace_back(key, value);
    return labels;
  }
  return {{"", ""}};
}

}  // namespace

PackingKey PackingKeyOf(const Node& node) { return KeyFor(node, node.free); }

const std::string* SharedLabelOf(const Node& node, const Shape& shape) {
  if (shape.same_label.empty()) return &shape.same_label;
  const auto label = node.facts.spec.labels.find(shape.same_label);
  return label == node.facts.spec.labels.end() ? nullptr : &label->second;
}

NodeIndex::NodeIndex() : everywhere_(&pools_[{}]) { everywhere_->bit = BitOfPool(0); }

void NodeIndex::Add(Node& node) {
  Join(node, *everywhere_);
  CountUnused(node);
  const auto join = [&](NodePool& pool) {
    if (!node.pools.contains(pool.id) && Matches(pool.selector, node.facts.spec)) Join(node, pool);
  };
  ForEachUnder(pools_by_label_, Label(), join);
  for (const Label& label : LabelsOf(node.facts.spec)) {
    nodes_by_label_[{label, node.id()}] = &node;
    ForEachUnder(pools_by_label_, label, join);
  }
  for (const auto& [id, member] : node.pools) NotePoolChange(*member.first, &NodePool::grew);
}

void NodeIndex::Remove(Node& node) {
  memberships_ -= node.pools.size();
  CatchUp();
  for (const auto& [id, member] : node.pools) {
    Leave(*member.first, *member.second);
    NotePoolChange(*member.first, &NodePool::shrank);
  }
  node.pools.clear();
  CountUnused(node);
  std::ranges::replace(gainers_, &node, nullptr);
  node.pool_bits = 0;
  for (const Label& label : LabelsOf(node.facts.spec)) nodes_by_label_.erase({label, node.id()});
}

void NodeIndex::Join(Node& node, NodePool& pool) {
  auto membership = std::make_unique<PoolMembership>(&node);
  const Quantities& capacity = node.capacity.quantities();
  pool.by_capacity.Put(membership->by_capacity, KeyFor(node, capacity),
                       {Sketch(capacity, node.kinds)});
  IndexRoom(node, pool, *membership);
  node.pools[pool.id] = {&pool, std::move(membership)};
  node.pool_bits |= pool.bit;
  if (node.gap_entry.linked()) IndexGap(node);
  ++memberships_;
  ++pool.nodes;
  if (node.reserves) ++pool.reserving;
  pool.had_reservations |= node.reserves;
}

void NodeIndex::NotePoolChange(NodePool& pool, bool NodePool::* how) {
  if (!pool.grew && !pool.shrank) changed_pools_.push_back(&pool);
  pool.*how = true;
}

std::vector<NodePool*> NodeIndex::TakeChangedPools() { return std::exchange(changed_pools_, {}); }

template <typename Visitor>
void NodeIndex::ForEachMatching(const Selector& selector, const Visitor& visit) const {
  const auto consider = [&](Node& node) {
    if (Matches(selector, node.facts.spec)) visit(node);
  };
  for (const Label& label : AnchorsOf(selector)) {
    if (label != Label()) {
      ForEachUnder(nodes_by_label_, label, consider);
      continue;
    }
    everywhere_->by_capacity.Visit([](const RoomSummary& /*any*/) { return true; },
                                   [&](const NodeOrder::Entry& entry) {
                                     consider(entry.owner());
                                     return false;
                                   });
  }
}

const Node* NodeIndex::FindLargeEnough(const Selector& selector, const Quantities& amounts) const {
  const Shape shape{.kinds = amounts.Kinds(), .sketch = Sketch(amounts, amounts.Kinds())};
  const auto pool = pools_.find(selector);
  return FirstThatHolds((pool == pools_.end() ? *everywhere_ : pool->second).by_capacity, shape, 0,
                        [&](const Node& node) {
                          return amounts.FitsIn(node.capacity.quantities(), shape.kinds) &&
                                 Matches(selector, node.facts.spec);
                        });
}

size_t NodeIndex::CountMatching(const Selector& selector) const {
  size_t count = 0;
  ForEachMatching(selector, [&](const Node& /*node*/) { ++count; });
  return count;
}

NodePool& NodeIndex::PoolFor(const Selector& selector) {
  const auto [at, is_new] = pools_.try_emplace(selector);
  NodePool& pool = at->second;
  if (!is_new) return pool;
  pool.id = ++last_pool_id_;
  pool.bit = BitOfPool(pool.id);
  pool.selector = selector;
  for (const Label& label : AnchorsOf(selector)) pools_by_label_[{label, pool.id}] = &pool;
  ForEachMatching(selector, [&](Node& node) {
    if (!node.pools.contains(pool.id)) Join(node, pool);
  });
  return pool;
}

void NodeIndex::DropIfUnused(NodePool& pool) {
  if (!pool.shapes.empty() || pool.preferrers > 0 || &pool == everywhere_) return;
  while (!pool.by_capacity.empty()) {
    Node& node = pool.by_capacity.first().owner();
    Leave(pool, *node.pools[pool.id].second);
    node.pools.erase(pool.id);
    --memberships_;
    node.pool_bits = 0;
    for (const auto& [id, member] : node.pools) node.pool_bits |= member.first->bit;
  }
  for (const Label& label : AnchorsOf(pool.selector)) pools_by_label_.erase({label, pool.id});
  std::erase(changed_pools_, &pool);
  pools_.erase(pools_.find(pool.selector));
}

void NodeIndex::CountUnused(Node& node) {
  for (const Kind kind : node.kinds) {
    const int64_t unused =
        node.pools.empty() ? 0 : std::max<int64_t>(0, node.free[kind] + node.withheld[kind]);
    unused_[kind] += unused - std::exchange(node.counted_unused[kind], unused);
  }
}

void NodeIndex::IndexGap(Node& node) {
  RoomSummary gap{.pools = node.pool_bits};
  for (const NodeHold& on_node : node.holds) {
    if (on_node.hold->far) gap.pools |= WaitingSummary::kWithoutTimeLimit;
    gap.gap_ends = std::max(gap.gap_ends, absl::ToUnixSeconds(on_node.hold->gap_ends) + 1);
  }
  node.has_gap = gap.gap_ends > 0 && !Unused(node).Kinds().empty();
  if (!node.has_gap) {
    gaps_.Remove(node.gap_entry);
    return;
  }
  gap.largest = Sketch(Unused(node), node.kinds);
  gaps_.Put(node.gap_entry, KeyFor(node, Unused(node)), gap);
}

void NodeIndex::VisitGaps(const ShapeGroup& group, absl::Time now,
                          absl::FunctionRef<bool(Node&)> stop_at) const {
  if (gaps_.empty()) return;
  const WaitingSummary waiting = SummaryOf(group);
  const int64_t seconds = absl::ToUnixSeconds(now);
  gaps_.Visit([&](const RoomSummary& gap) { return MayUseGap(waiting, gap, seconds); },
              [&](const NodeOrder::Entry& entry) {
                return InPool(entry.owner(), *group.shape->pool) && stop_at(entry.owner());
              });
}

void NodeIndex::CatchUp() {
  for (Node* const node : unindexed_) {
    node->unindexed = false;
    CountUnused(*node);
    for (const auto& [id, member] : node->pools) IndexRoom(*node, *member.first, *member.second);
  }
  unindexed_.clear();
}

std::optional<std::vector<Node*>> NodeIndex::GainersSince(uint64_t version) const {
  if (version == 0 || room_version_ - version > gainers_.size()) return std::nullopt;
  std::vector<Node*> nodes;
  while (version < room_version_) {
    if (Node* const node = gainers_[++version % gainers_.size()]) nodes.push_back(node);
  }
  return nodes;
}

void NodeIndex::VisitLabelled(const std::string& key, const std::string& value,
                              absl::FunctionRef<void(Node&)> visit) const {
  ForEachUnder(nodes_by_label_, Label(key, value), visit);
}

Node* NodeIndex::FindRoom(Shape& shape, const Queue& leaf, Consent consents) {
  if (shape.roomless_at == room_version_) return nullptr;
  CatchUp();
  bool any_has_room = false;
  Node* const node = FirstThatHolds(shape.pool->by_room, shape, 0, [&](Node& other) {
    if (!HasRoomForOne(other, shape, leaf)) return false;
    any_has_room = true;
    return !other.picky || consents(other);
  });
  // With reservations, another leaf may yet have room.
  if (!any_has_room && shape.pool->reserving == 0) shape.roomless_at = room_version_;
  return node;
}

Node* NodeIndex::FindRoomAmong(const NodeOrder& nodes, const Shape& shape, const Queue& leaf,
                               Consent consents) {
  return FirstThatHolds(nodes, shape, shape.pool->bit, [&](Node& node) {
    return node.takes_work() && HasRoomForOne(node, shape, leaf) && InPool(node, *shape.pool) &&
           (!node.picky || consents(node));
  });
}

bool NodeIndex::CouldEverHold(const Shape& shape, const Queue* leaf) {
  std::map<absl::string_view, int64_t> slots;
  return FirstThatHolds(shape.pool->by_capacity, shape, 0, [&](const Node& node) {
           const std::string* const label = SharedLabelOf(node, shape);
           return label != nullptr &&
                  (slots[*label] += Room::WhenEmpty(node, shape, leaf).Slots()) >= shape.members;
         }) != nullptr;
}

void NodeIndex::Visit(const NodePool& pool, const Sketch& room, Order order,
                      absl::FunctionRef<bool(Node&)> stop_at) {
  bool stopped = false;
  const auto visit = [&](const NodeOrder::Entry& entry) {
    return stopped = stop_at(entry.owner());
  };
  if (order == Order::kFullestFirst) {
    pool.by_room.Visit([&](const RoomSummary& nodes) { return room.MayFitIn(nodes.largest); },
                       visit);
    return;
  }
  for (const uint64_t sort : {kWithoutGpus, kWithGpus}) {
    const auto may_serve = [&](const RoomSummary& nodes) {
      return (nodes.pools & sort) != 0 && room.MayFitIn(nodes.largest);
    };
    if (!stopped) pool.by_room.VisitBackwards(may_serve, visit);
  }
}

void NodeIndex::VisitLargeEnough(const Shape& shape, absl::FunctionRef<bool(Node&)> stop_at) {
  FirstThatHolds(shape.pool->by_capacity, shape, 0, stop_at);
}

}  // namespace fairshare
