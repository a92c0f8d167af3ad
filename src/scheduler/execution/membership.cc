#include "scheduler/execution/membership.h"

#include <algorithm>
#include <utility>

#include "scheduler/execution/bookings.h"
#include "scheduler/holds/notices.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {

void Membership::EnterService(Node& node) {
  tables_.nodes.CountInService(node, 1);
  placer_.index().Add(node);
  cluster_changed_ = true;
  shares_.Earn(ShareKeeper::kPerNode);
}

void Membership::LeaveService(Node& node) {
  holds_.DropAllOn(node);
  placer_.index().Remove(node);
  tables_.nodes.CountInService(node, -1);
  cluster_changed_ = true;
  shares_.Earn(ShareKeeper::kPerNode);
}

void Membership::Measure(Node& node) {
  node.capacity = capacities_.Shared(CapacityOf(node.facts.spec, tables_.kinds));
  node.kinds = node.capacity.quantities().Kinds();
  node.models = node.kinds & tables_.kinds.models();
  node.reserves = !node.facts.spec.reserved.empty();
  node.mixed = !node.facts.spec.device_models.empty();
  ListBookingsOf(node, tables_);
}

void Membership::Admit(Node& node) {
  Measure(node);
  tables_.nodes.SetDraining(node, node.facts.drains());
  node.free += node.capacity.quantities();
  node.idle_since = tables_.now;
  RecountTaken(node);
  tables_.nodes.SetState(node, NodeState::kUnreachable);
  if (node.in_service()) EnterService(node);
}

void Membership::Withdraw(Node& node) {
  if (node.in_service()) LeaveService(node);
  tables_.nodes.SetState(node, NodeState::kLost);
  tables_.nodes.SetDraining(node, false);
  node.free += std::exchange(node.withheld, {}) - node.capacity.quantities();
}

void ClearLeftovers(Node& node) {
  if (node.leftovers.empty()) return;
  for (const auto& [id, room] : std::exchange(node.leftovers, {})) node.free += room.quantities();
  RecountTaken(node);
}

void Membership::LoseWork(Node& node, EndReason reason, bool may_still_run) {
  if (node.facts.spec.keeps_time) TakeBackUntold(node);
  for (Allocation* const allocation : AllocationsOn(node))
    executor_.End(*allocation,
                  {.reason = reason,
                   .may_still_run = may_still_run,
                   .at = may_still_run || reason == EndReason::kNodeRebooted ? node.last_heard
                                                                             : tables_.now});
  ClearLeftovers(node);
  node.unconfirmed_starts.clear();
  node.untold_stops.clear();
  node.told_stops.clear();
  node.untold_warnings.clear();
}

void Membership::TakeBackUntold(Node& node) {
  for (const AllocationId id : std::vector(node.unconfirmed_starts)) {
    Allocation* const allocation = tables_.allocations.Find(id);
    if (id > node.ever_told_through && allocation != nullptr && allocation->facts.timed_by_node)
      executor_.End(*allocation, {.reason = EndReason::kNotStarted, .never_started = true});
  }
}

void Membership::Disconnect(Node& node) {
  if (node.state != NodeState::kReady || !node.facts.spec.keeps_time) return;
  MarkUnreachable(node);
  TakeBackUntold(node);
}

void Membership::LoseNode(Node& node, bool may_still_run) {
  if (node.state == NodeState::kLost) return;
  LoseWork(node, EndReason::kNodeLost, may_still_run);
  Withdraw(node);
  node.facts.lost = true;
  tables_.nodes.NoteHeard(node);
  node.must_register = true;
  tables_.past.nodes.insert({node.last_heard, node.id()});
  tables_.changes.NoteFacts(node);
}

void Membership::MarkReady(Node& node) {
  node.last_heard = tables_.now;
  if (node.state == NodeState::kReady) return;
  tables_.nodes.SetState(node, NodeState::kReady);
  tables_.changes.nodes_heard_or_missed.push_back(&node);
  holds_.NoteChange();
  tables_.nodes.NoteHeard(node);
  placer_.NoteRoom(node);
  WatchForSilence(node);
}

void Membership::MarkUnreachable(Node& node) {
  tables_.changes.nodes_heard_or_missed.push_back(&node);
  tables_.nodes.SetState(node, NodeState::kUnreachable);
  placer_.index().NoteChange(node);
  holds_.DropAllOn(node);
}

void Membership::AwaitRegistration(Node& node) {
  node.must_register = true;
  MarkUnreachable(node);
}

void Membership::WatchForSilence(Node& node) {
  if (std::exchange(node.watched, true)) return;
  tables_.timers.Set(
      {tables_.now + timeouts_.node_unreachable, TimerKind::kNodeSilence, Number(node.id())});
}

void Membership::OnSilenceTimer(NodeId id) {
  Node* const node = tables_.nodes.Find(id);
  if (node == nullptr) return;
  const absl::Time silent_since = std::max(node->last_heard, tables_.timers.listening_since);
  if (node->state == NodeState::kReady) {
    if (const absl::Time due = silent_since + timeouts_.node_unreachable; due > tables_.now) {
      tables_.timers.Set({due, TimerKind::kNodeSilence, Number(id)});
      return;
    }
    MarkUnreachable(*node);
  }
  if (tables_.nodes.MostAreSilent()) mass_silence_seen_ = tables_.now;
  // Once the others are heard again, the stragglers get a full wait of their own.
  const absl::Time lost_at = std::max(silent_since, mass_silence_seen_) + timeouts_.node_lost;
  if (node->state != NodeState::kLost && lost_at > tables_.now) {
    tables_.timers.Set({std::min(lost_at, tables_.now + timeouts_.node_unreachable),
                        TimerKind::kNodeSilence, Number(id)});
    return;
  }
  node->watched = false;
  LoseNode(*node, /*may_still_run=*/true);
}

void Membership::SetDrain(Node& node, std::optional<Drain> drain) {
  const bool same_deadline =
      drain.value_or(Drain()).deadline == node.facts.drain.value_or(Drain()).deadline;
  const bool served = node.in_service();
  node.facts.drain = std::move(drain);
  tables_.nodes.SetDraining(node, node.facts.drains() && node.state != NodeState::kLost);
  tables_.changes.NoteFacts(node);
  if (served && !node.in_service()) LeaveService(node);
  if (!served && node.in_service()) EnterService(node);
  placer_.NoteRoom(node);
  holds_.NoteChange();
  if (same_deadline) return;
  for (Allocation* const allocation : AllocationsOn(node)) {
    Spare(tables_.changes, *allocation, EndReason::kDrained);
    GiveDrainNotice(tables_.changes, *allocation);
  }
  WatchDrain(node);
}

void Membership::WatchDrain(const Node& node) {
  if (node.facts.drain)
    tables_.timers.Set({node.facts.drain->deadline, TimerKind::kDrain, Number(node.id())});
}

void Membership::OnDrainTimer(NodeId id) {
  const Node* const node = tables_.nodes.Find(id);
  if (node == nullptr || !node->facts.drain || node->facts.drain->deadline > tables_.now) return;
  for (Allocation* const allocation : AllocationsOn(*node))
    executor_.Stop(*allocation, EndReason::kDrained);
}

bool Membership::ApplyChanges() {
  const bool changed = std::exchange(cluster_changed_, false);
  if (changed && tables_.nodes.capacity() != tables_.tree.capacity()) {
    ledger_.ApplyNewBounds(tables_.tree.SetCapacity(tables_.nodes.capacity()));
    shares_.NoteCapacityChange();
  }
  if (changed) {
    placer_.shapes().UpdatePossible();
    // A label may have changed, and with it what a pool has.
    ledger_.set_shares_stale(true);
  }
  shares_.UpdateDriverLimits();
  shares_.NoteTime();
  return changed;
}

}  // namespace fairshare
