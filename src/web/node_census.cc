#include "web/node_census.h"

#include <algorithm>

#include "api/to_proto.h"
#include "scheduler/placement/room.h"
#include "web/search.h"

namespace fairshare {
namespace {

constexpr size_t kMostNodeGroups = 64;

bool IsChosen(const Node& node, const NodeChoice& choice) {
  const NodeSpec& spec = node.facts.spec;
  return (choice.state == v1::NODE_STATE_UNSPECIFIED || choice.state == StateOf(node)) &&
         (!choice.only_holding || !node.holds.empty()) &&
         (HasWithin(spec.name, choice.text) || AnyLabelHas(spec.labels, choice.text));
}

NodeGroup& GroupOf(const Quantities& capacity, NodeCensus& census) {
  constexpr int64_t kGibibyte = int64_t{1} << 30;
  std::vector<int64_t> size(kLanes);
  for (const Kind kind : capacity.Kinds()) {
    if (census.kinds.unit(kind) == Unit::kCount) size[kind] = capacity[kind];
  }
  size[kMemory] = (capacity[kMemory] + kGibibyte / 2) / kGibibyte;
  if (census.groups.size() >= kMostNodeGroups && !census.groups.contains(size))
    return census.groups[{}];
  return census.groups.try_emplace(std::move(size), NodeGroup{.each = capacity}).first->second;
}

void CountNode(const Node& node, const NodeChoice& choice, NodeCensus& census) {
  ++census.by_state[StateOf(node)];
  if (!node.holds.empty()) ++census.holding;
  if (!IsChosen(node, choice)) return;
  const Quantities& capacity = node.capacity.quantities();
  const bool lost = node.state == NodeState::kLost;
  const Quantities usage = lost ? Quantities() : capacity - Unused(node);
  NodeGroup& group = GroupOf(capacity, census);
  ++group.nodes;
  if (!lost) group.capacity += capacity;
  group.usage += usage;
  if (node.takes_work()) {
    if (node.allocations.empty()) ++group.idle;
    for (const Kind kind : node.kinds) {
      const int64_t free = std::max<int64_t>(0, node.free[kind]);
      group.free[kind] += free;
      group.most_free[kind] = std::max(group.most_free[kind], free);
    }
  }
  if (census.listed.size() < choice.most_listed)
    census.listed.push_back(
        {node.facts.spec.name, StateOf(node), !node.holds.empty(), &group, capacity, usage});
}

}  // namespace

absl::Status CountNodes(Reading& reading, const NodeChoice& choice, NodeCensus& census) {
  census.listed.reserve(choice.most_listed);
  NodeId next{};
  return reading.InSlices([&](Slice& slice) -> absl::StatusOr<bool> {
    census.kinds = slice.view().kinds;
    const NodeTable::ById& nodes = slice.view().nodes.by_id();
    for (auto at = nodes.lower_bound(next); at != nodes.end(); ++at) {
      next = at->first;
      if (slice.IsOver()) return false;
      if (!at->second->facts.removed) CountNode(*at->second, choice, census);
    }
    return true;
  });
}

}  // namespace fairshare
