// The part of the Executor that stops and ends allocations, gangs and apps.
#include <utility>

#include "scheduler/execution/executor.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {

void Executor::End(Allocation& allocation, EndReason reason, int32_t exit_code) {
  if (allocation.facts.state == AllocationState::kEnded) return;
  Request& request = *allocation.request;
  PrefetchPathOf(request);
  AllocationFacts& facts = allocation.facts;
  SetDeadline(allocation, false);
  if (allocation.leaving()) Ledger::PushUpLeaving(request, -1);
  // The reason for a stop outranks however the stop turned out.
  if (facts.state == AllocationState::kRunning) facts.reason = reason;
  // But a member fails as soon as another's node dies, long before that node is given up.
  if (facts.reason == EndReason::kGangFailed &&
      (reason == EndReason::kNodeLost || reason == EndReason::kNodeRebooted))
    facts.reason = reason;
  facts.state = AllocationState::kEnded;
  facts.exit_code = exit_code;
  facts.ended = tables_.now;

  CountEnding(allocation);
  if (!IsLoss(facts.reason)) request.leaf->last_finish = tables_.now;
  if (request.gang && request.running == 1) RegroupGang(request);
  TakeOffNode(allocation);
  Recount(request, -1);
  tables_.past.allocations.push_back(&allocation);
  tables_.changes.NoteProgress(request);
  shares_.Earn(ShareKeeper::kPerAllocation);
  tables_.changes.NoteEvent(allocation, facts.end_event);
  if (request.gang) StopRestOfGang(allocation);
  FinishIfDone(*request.app);
}

void Executor::CountEnding(const Allocation& allocation) {
  Request& request = *allocation.request;
  const AllocationFacts& facts = allocation.facts;
  if (IsLoss(facts.reason)) {
    if (request.app->live()) SetRerun(request, facts.index, {facts.attempt + 1, facts.failures});
    if (facts.reason != EndReason::kPreempted) return;
    request.last_preemption = facts.notice;
    ++request.progress.preempted;
    ++request.app->preempted;
    for (Queue* queue = request.leaf; queue != nullptr; queue = queue->parent) ++queue->preempted;
  } else if (IsFailure(facts.reason) && std::cmp_less(facts.failures, request.spec.array.retries) &&
             request.app->live()) {
    SetRerun(request, facts.index, {facts.attempt + 1, facts.failures + 1});
  } else if (facts.reason == EndReason::kCancelled && request.app->live()) {
    ++request.progress.cancelled;
    ++request.app->cancelled;
  } else if (IsFailure(facts.reason)) {
    ++request.progress.failed;
    ++request.app->failed;
  } else if (facts.reason != EndReason::kCancelled && facts.reason != EndReason::kLeaseExpired) {
    ++request.progress.finished;
    ++request.app->finished;
  }
}

void Executor::TakeOffNode(Allocation& allocation) {
  Node& node = *allocation.node;
  const Shape& shape = *allocation.request->shape;
  node.allocations[allocation.node_place] = node.allocations.back();
  node.allocations.back()->node_place = allocation.node_place;
  node.allocations.pop_back();
  node.free.AddTimes(shape.amounts, shape.kinds, 1);
  if (node.allocations.empty()) node.idle_since = tables_.now;
  Vacate(allocation);
  ledger_.ChargeVolumes(allocation, -1);
  if (!node.plain) holds_.NoteRoomOn(node, allocation.facts.granted);
  placer_.NoteRoom(node);
}

void Executor::Stop(Allocation& allocation, EndReason reason) {
  if (allocation.facts.state != AllocationState::kRunning) return;
  allocation.node->untold_stops.push_back(allocation.facts.id);
  tables_.changes.NoteOrders(*allocation.node);
  if (allocation.request->spec.command == nullptr) {
    End(allocation, reason);
    return;
  }
  SetDeadline(allocation, false);
  if (!allocation.leaving()) Ledger::PushUpLeaving(*allocation.request, 1);
  allocation.facts.state = AllocationState::kStopping;
  holds_.NoteChange();
  allocation.facts.reason = reason;
  tables_.changes.NoteEvent(allocation, allocation.facts.notice_event);
}

void Executor::StopOverdue() {
  while (!deadlines_.empty() && deadlines_.begin()->first <= tables_.now)
    Stop(*tables_.allocations.Find(deadlines_.begin()->second), EndReason::kTimeLimit);
}

void Executor::StopRestOfGang(const Allocation& ended) {
  Request& gang = *ended.request;
  const EndReason cause = ended.facts.reason;
  if (gang.running == 0 || (!IsLoss(cause) && !IsFailure(cause))) return;
  if (std::exchange(gang.breaking, true)) return;
  EndReason reason = IsLoss(cause) ? EndReason::kGangBroken : EndReason::kGangFailed;
  // These befall all members alike.
  if (cause == EndReason::kPreempted || cause == EndReason::kTimeLimit) reason = cause;
  for (Allocation* const member : tables_.allocations.Of(gang)) Stop(*member, reason);
}

void Executor::RegroupGang(Request& gang) {
  gang.breaking = false;
  gang.first_member = gang.last_member = {};
  if (gang.reruns.empty() || !gang.app->live()) return;
  const Attempt attempt = gang.reruns.begin()->second;
  RequestProgress& progress = gang.progress;
  for (int64_t index = progress.next_index - gang.spec.number; index < progress.next_index;
       ++index) {
    if (!gang.reruns.contains(index)) SetRerun(gang, index, attempt);
  }
  if (gang.spec.mode == RequestMode::kKeep) return;
  gang.app->finished -= std::exchange(progress.finished, 0);
  gang.app->failed -= std::exchange(progress.failed, 0);
}

void Executor::EndApp(App& app, AppOutcome outcome, EndReason reason) {
  tables_.apps.End(app, outcome, tables_.now);
  for (const std::unique_ptr<Request>& request : app.requests) {
    Recount(*request, 0);
    while (!request->reruns.empty()) SetRerun(*request, request->reruns.begin()->first, {0});
    for (const int64_t index : std::exchange(request->skipped, {})) SetRerun(*request, index, {0});
  }
  const std::vector<Allocation*> held = AllocationsOf(app);
  for (size_t left = held.size(); left > 0; --left) Stop(*held[left - 1], reason);
  EraseEnvironments(app);
  tables_.changes.NoteFacts(app);
  FinishIfDone(app);
}

void Executor::EraseEnvironments(App& app) {
  for (const std::unique_ptr<Request>& request : app.requests) {
    std::shared_ptr<const Command>& command = request->spec.command;
    if (command == nullptr || command->environment.empty()) continue;
    command = std::make_shared<const Command>(Command{.arguments = command->arguments,
                                                      .directory = command->directory,
                                                      .output = command->output,
                                                      .umask = command->umask});
    tables_.changes.request_specs.push_back(request.get());
  }
}

void Executor::FinishIfDone(App& app) {
  if (app.totals.running() > 0 || app.totals.pending() > 0 || app.retired()) return;
  if (!app.live()) {
    for (Shape* const shape : ledger_.Leave(app)) placer_.shapes().Drop(*shape);
    tables_.tree.NoteAppLeft(*std::exchange(app.queue, nullptr));
    tables_.past.apps.push_back(&app);
  } else if (!app.open()) {
    EndApp(app, app.failed > 0 ? AppOutcome::kFailed : AppOutcome::kFinished, EndReason::kNone);
  }
}

}  // namespace fairshare
