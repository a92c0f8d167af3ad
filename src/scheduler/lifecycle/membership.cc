#include "scheduler/lifecycle/membership.h"

#include <algorithm>
#include <cmath>

#include "scheduler/lifecycle/allocations.h"

namespace fairshare {
namespace {

// When most nodes fall silent together, the fault is more likely on this side of the network.
bool MostNodesAreSilent(const NodeTable& nodes) {
  const size_t silent = nodes.CountIn(NodeState::kUnreachable);
  return silent > 1 && 2 * silent > nodes.in_cluster();
}

void ReviewDriverLimits(State& state) {
  state.driver_limits_version = state.tree.version();
  for (const auto& [id, queue] : state.tree.with_driver_limits()) {
    const double part =
        std::ranges::find(queue->settings.limits, Holder::kDrivers, &Limit::holder)->driver_share;
    Quantities max = state.steady_shares.Of(*queue);
    for (const Kind kind : max.Kinds())
      max[kind] = std::llround(part * static_cast<double>(max[kind]));
    if (std::exchange(queue->quotas[{Holder::kDrivers, "*"}].max, max) == max) continue;
    state.ledger.ReviewMaxes({queue});
    state.ledger.set_shares_stale(true);
  }
}

void SetSilenceTimer(State& state, const Node& node, absl::Time at) {
  state.timers.Set({at, TimerKind::kNodeSilence, Number(node.id())});
}

}  // namespace

void Admit(State& state, Node& node) {
  const Quantities capacity = state.kinds.ToQuantities(node.facts.spec.capacity).value();
  node.capacity = Resources(capacity);
  node.kinds = capacity.Kinds();
  node.free += capacity;
  state.capacity += capacity;
  state.nodes.SetState(node, NodeState::kUnreachable);
  state.node_index.Add(node);
  state.cluster_changed = true;
  state.shares.Earn(ShareKeeper::kPerNode);
}

void Withdraw(State& state, Node& node) {
  state.node_index.Remove(node);
  state.nodes.SetState(node, NodeState::kLost);
  node.free -= node.capacity.quantities();
  state.capacity -= node.capacity.quantities();
  state.cluster_changed = true;
  state.shares.Earn(ShareKeeper::kPerNode);
}

void LoseWork(State& state, Node& node, EndReason reason) {
  // By id, since the order of the node's own list depends on its history.
  std::vector<Allocation*> lost = node.allocations;
  std::ranges::sort(lost, {}, [](const Allocation* allocation) { return allocation->facts.id; });
  for (Allocation* const allocation : lost) {
    End(state, *allocation, reason);
    ReviewApp(state, *allocation->request->app);
  }
  for (const auto& [id, room] : node.leftovers) node.free += room;
  node.leftovers.clear();
  node.unconfirmed_starts.clear();
  node.untold_stops.clear();
  node.told_stops.clear();
}

void LoseNode(State& state, Node& node) {
  if (node.state == NodeState::kLost) return;
  LoseWork(state, node, EndReason::kNodeLost);
  Withdraw(state, node);
  node.facts.lost = true;
  node.must_register = true;
  state.past.nodes.insert({node.last_heard, node.id()});
  state.changes.NoteFacts(node);
}

void MarkReady(State& state, Node& node) {
  node.last_heard = state.now;
  if (node.state == NodeState::kReady) return;
  state.nodes.SetState(node, NodeState::kReady);
  state.placer.NoteRoom(node);
  WatchForSilence(state, node);
}

void AwaitRegistration(State& state, Node& node) {
  node.must_register = true;
  state.nodes.SetState(node, NodeState::kUnreachable);
  state.node_index.NoteChange(node);
}

void WatchForSilence(State& state, Node& node) {
  if (std::exchange(node.watched, true)) return;
  SetSilenceTimer(state, node, state.now + state.options.timeouts.node_unreachable);
}

void OnSilenceTimer(State& state, NodeId id) {
  Node* const node = state.nodes.Find(id);
  if (node == nullptr) return;
  const Timeouts& timeouts = state.options.timeouts;
  const absl::Time silent_since = std::max(node->last_heard, state.listening_since);
  if (node->state == NodeState::kReady) {
    if (const absl::Time due = silent_since + timeouts.node_unreachable; due > state.now) {
      SetSilenceTimer(state, *node, due);
      return;
    }
    state.nodes.SetState(*node, NodeState::kUnreachable);
    state.node_index.NoteChange(*node);
  }
  if (MostNodesAreSilent(state.nodes)) state.mass_silence_seen = state.now;
  // Once the others are heard again, the stragglers get a full wait of their own.
  const absl::Time lost_at = std::max(silent_since, state.mass_silence_seen) + timeouts.node_lost;
  if (node->state != NodeState::kLost && lost_at > state.now) {
    SetSilenceTimer(state, *node, std::min(lost_at, state.now + timeouts.node_unreachable));
    return;
  }
  node->watched = false;
  LoseNode(state, *node);
}

void ReviewCluster(State& state) {
  const bool changed = std::exchange(state.cluster_changed, false);
  if (changed && state.capacity != state.tree.capacity()) {
    state.ledger.ReviewMaxes(state.tree.SetCapacity(state.capacity));
    state.shares.NoteCapacityChange();
  }
  if (changed) state.shapes.ReviewPossible();
  if (state.driver_limits_version != state.tree.version()) ReviewDriverLimits(state);
  state.shares.NoteTime();
}

}  // namespace fairshare
