#include "scheduler/lifecycle/membership.h"

#include <algorithm>
#include <cmath>

#include "scheduler/contention/claims.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {
namespace {

void MarkUnreachable(State& state, Node& node) {
  state.changes.nodes_heard_or_missed.push_back(&node);
  state.nodes.SetState(node, NodeState::kUnreachable);
  state.node_index.NoteChange(node);
  DropClaimsOn(state, node);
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

void EnterService(State& state, Node& node) {
  state.capacity += node.capacity.quantities();
  state.node_index.Add(node);
  state.cluster_changed = true;
  state.shares.Earn(ShareKeeper::kPerNode);
}

void LeaveService(State& state, Node& node) {
  DropClaimsOn(state, node);
  state.node_index.Remove(node);
  state.capacity -= node.capacity.quantities();
  state.cluster_changed = true;
  state.shares.Earn(ShareKeeper::kPerNode);
}

void Admit(State& state, Node& node) {
  node.capacity = CapacityOf(node.facts.spec, state.kinds);
  node.kinds = node.capacity.quantities().Kinds();
  node.reserves = !node.facts.spec.reserved.empty();
  state.nodes.SetDraining(node, node.facts.drains());
  node.free += node.capacity.quantities();
  node.idle_since = state.now;
  RecountTaken(node);
  state.nodes.SetState(node, NodeState::kUnreachable);
  if (node.in_service()) EnterService(state, node);
}

void Withdraw(State& state, Node& node) {
  if (node.in_service()) LeaveService(state, node);
  state.nodes.SetState(node, NodeState::kLost);
  state.nodes.SetDraining(node, false);
  node.free += std::exchange(node.withheld, {}) - node.capacity.quantities();
}

void ClearLeftovers(Node& node) {
  if (node.leftovers.empty()) return;
  for (const auto& [id, room] : std::exchange(node.leftovers, {})) node.free += room.quantities();
  RecountTaken(node);
}

void LoseWork(State& state, Node& node, EndReason reason) {
  for (Allocation* const allocation : AllocationsOn(node)) {
    End(state, *allocation, reason);
    ReviewApp(state, *allocation->request->app);
  }
  ClearLeftovers(node);
  node.unconfirmed_starts.clear();
  node.untold_stops.clear();
  node.told_stops.clear();
  node.untold_warnings.clear();
}

void LoseNode(State& state, Node& node) {
  if (node.state == NodeState::kLost) return;
  LoseWork(state, node, EndReason::kNodeLost);
  Withdraw(state, node);
  node.facts.lost = true;
  state.nodes.NoteHeard(node);
  node.must_register = true;
  state.past.nodes.insert({node.last_heard, node.id()});
  state.changes.NoteFacts(node);
}

void MarkReady(State& state, Node& node) {
  node.last_heard = state.now;
  if (node.state == NodeState::kReady) return;
  state.nodes.SetState(node, NodeState::kReady);
  state.changes.nodes_heard_or_missed.push_back(&node);
  state.reviews.dirty = true;
  state.nodes.NoteHeard(node);
  state.placer.NoteRoom(node);
  WatchForSilence(state, node);
}

void AwaitRegistration(State& state, Node& node) {
  node.must_register = true;
  MarkUnreachable(state, node);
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
    MarkUnreachable(state, *node);
  }
  if (state.nodes.MostAreSilent()) state.mass_silence_seen = state.now;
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
  if (changed) state.reviews.NoteNewDemand();
  if (state.driver_limits_version != state.tree.version()) ReviewDriverLimits(state);
  state.shares.NoteTime();
}

}  // namespace fairshare
