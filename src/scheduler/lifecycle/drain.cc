#include "scheduler/lifecycle/drain.h"

#include <utility>

#include "base/text.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/lifecycle/checks.h"
#include "scheduler/lifecycle/membership.h"
#include "scheduler/lifecycle/notices.h"

namespace fairshare {

namespace {

absl::StatusOr<Node*> RequireListed(const State& state, absl::string_view name) {
  ASSIGN_OR_RETURN(Node* const node, state.nodes.Require(name));
  if (node->facts.removed) return NotFound("node ", Quoted(name), " has been removed");
  return node;
}

void SetDrain(State& state, Node& node, std::optional<Drain> drain) {
  const auto deadline_of = [](const std::optional<Drain>& of) {
    return of.value_or(Drain()).deadline;
  };
  const bool same_deadline = deadline_of(drain) == deadline_of(node.facts.drain);
  const bool served = node.in_service();
  node.facts.drain = std::move(drain);
  state.nodes.SetDraining(node, node.facts.drains() && node.state != NodeState::kLost);
  state.changes.NoteFacts(node);
  if (served && !node.in_service()) LeaveService(state, node);
  if (!served && node.in_service()) EnterService(state, node);
  state.placer.NoteRoom(node);
  state.reviews.dirty = true;
  if (same_deadline) return;
  for (Allocation* const allocation : AllocationsOn(node)) {
    Spare(state, *allocation, EndReason::kDrained);
    GiveDrainNotice(state, *allocation);
  }
  WatchDrain(state, node);
}

}  // namespace

absl::StatusOr<const Node*> DrainNode(State& state, absl::string_view name, Drain drain) {
  ASSIGN_OR_RETURN(Node* const node, RequireListed(state, name));
  if (!drain.reason.empty()) RETURN_IF_ERROR(CheckName("the reason", drain.reason));
  SetDrain(state, *node, std::move(drain));
  OnDrainTimer(state, node->id());
  return node;
}

absl::StatusOr<const Node*> UndrainNode(State& state, absl::string_view name) {
  ASSIGN_OR_RETURN(Node* const node, RequireListed(state, name));
  if (!node->facts.drain) return node;
  WideTotal total(state.capacity);
  total.Add(node->capacity.quantities(), 1);
  RETURN_IF_ERROR(total.Check("the cluster's capacity", state.kinds));
  SetDrain(state, *node, std::nullopt);
  return node;
}

absl::Status RemoveNode(State& state, absl::string_view name, bool force) {
  ASSIGN_OR_RETURN(Node* const node, state.nodes.Require(name));
  if (!force && !node->allocations.empty()) {
    return WrongState("node ", Quoted(name), " runs ",
                      Counted(std::ssize(node->allocations), "allocation"),
                      "; drain it first, or force the removal");
  }
  LoseNode(state, *node);
  // An agent that was left running would otherwise take work again at its next heartbeat.
  SetDrain(state, *node, Drain{.reason = "it was removed, but still reports"});
  node->facts.removed = true;
  return absl::OkStatus();
}

void WatchDrain(State& state, const Node& node) {
  if (node.facts.drain)
    state.work_timers.Set({node.facts.drain->deadline, TimerKind::kDrain, Number(node.id())});
}

void OnDrainTimer(State& state, NodeId id) {
  const Node* const node = state.nodes.Find(id);
  if (node == nullptr || !node->facts.drain || node->facts.drain->deadline > state.now) return;
  for (Allocation* const allocation : AllocationsOn(*node)) {
    Stop(state, *allocation, EndReason::kDrained);
    ReviewApp(state, *allocation->request->app);
  }
}

}  // namespace fairshare
