#include "scheduler/lifecycle/allocations.h"

#include <algorithm>

#include "scheduler/lifecycle/relocation.h"

namespace fairshare {
namespace {

[[gnu::always_inline]] inline void PrefetchPathOf(const Request& request) {
  const App& app = *request.app;
  const Part& part = *request.part;
  const Queue& leaf = *request.leaf;
  const ShapeGroup& group = *request.group;
  Prefetch(request.progress, request.spec.number, request.spec.time_limit, *request.ask);
  Prefetch(app.queue, app.events, app.accounts, app.totals, app.totals.usage()[kGpu],
           app.totals.wanted(), app.facts, app.facts.settings.weight, app.facts.started);
  for (const Account* const account : app.accounts)
    Prefetch(*account, account->totals.usage(), account->totals.wanted());
  Prefetch(group, group.entry, group.entry.summary());
  Prefetch(part, part.groups, part.entry, part.entry.summary(), part.runnable_demand,
           part.last_share, part.last_share.share);
  Prefetch(leaf, leaf.max_kinds, leaf.effective_weight, leaf.totals, leaf.totals.wanted(),
           leaf.inverse_share);
}

void Announce(State& state, Allocation& allocation, uint64_t& event) {
  App& app = *allocation.request->app;
  event = app.events.Append(allocation);
  state.changes.allocations.push_back(allocation.facts);
  state.changes.NoteNews(app);
}

void TakeOffNode(State& state, Allocation& allocation) {
  Node& node = *allocation.node;
  const Shape& shape = *allocation.request->shape;
  node.allocations[allocation.node_place] = node.allocations.back();
  node.allocations.back()->node_place = allocation.node_place;
  node.allocations.pop_back();
  if (allocation.facts.notice_event != 0) --node.stopping;
  node.free.AddTimes(shape.amounts, shape.kinds, 1);
  state.placer.NoteRoom(node);
}

void OrderStop(State& state, Allocation& allocation) {
  allocation.node->untold_stops.push_back(allocation.facts.id);
  state.changes.NoteOrders(*allocation.node);
}

void SetRerun(State& state, Request& request, int64_t index, uint32_t attempt) {
  if (attempt == 0) {
    request.reruns.erase(index);
  } else {
    request.reruns[index] = attempt;
  }
  state.changes.reruns.push_back({request.app->id(), request.ordinal, index, attempt});
}

void EraseEnvironments(State& state, App& app) {
  for (const std::unique_ptr<Request>& request : app.requests) {
    std::shared_ptr<const Command>& command = request->spec.command;
    if (command == nullptr || command->environment.empty()) continue;
    command = std::make_shared<const Command>(
        Command{.arguments = command->arguments, .directory = command->directory});
    state.changes.request_specs.push_back(request.get());
  }
}

void Retire(State& state, App& app) {
  for (Shape* const shape : state.ledger.Leave(app)) state.shapes.Drop(*shape);
  state.tree.NoteAppLeft(*std::exchange(app.queue, nullptr));
  state.past.apps.push_back(&app);
}

}  // namespace

int64_t PendingOf(const Request& request, int64_t running) {
  if (!request.app->live()) return 0;
  const RequestProgress& progress = request.progress;
  const int64_t spent =
      request.spec.mode == RequestMode::kCount ? progress.finished + progress.failed : 0;
  return std::max<int64_t>(0, request.spec.number - spent - running);
}

void Recount(State& state, Request& request, int64_t running) {
  const int64_t pending = PendingOf(request, request.running + running) - request.pending;
  if (running != 0 || pending != 0) state.ledger.PushUp(request, running, pending);
}

void SetDeadline(State& state, const Allocation& allocation, bool applies) {
  const std::optional<absl::Duration>& limit = allocation.request->spec.time_limit;
  if (!limit) return;
  const std::pair deadline(allocation.facts.granted + *limit, allocation.facts.id);
  if (applies) {
    state.deadlines.insert(deadline);
  } else {
    state.deadlines.erase(deadline);
  }
}

void StopOverdue(State& state) {
  while (!state.deadlines.empty() && state.deadlines.begin()->first <= state.now) {
    Allocation& overdue = *state.allocations.Find(state.deadlines.begin()->second);
    Stop(state, overdue, EndReason::kTimeLimit);
    ReviewApp(state, *overdue.request->app);
  }
}

void Link(State& state, Allocation& allocation, Request& request, Node& node) {
  App& app = *request.app;
  allocation.request = &request;
  allocation.node = &node;
  allocation.older = std::exchange(app.newest, &allocation);
  (allocation.older == nullptr ? app.oldest : allocation.older->newer) = &allocation;
  ++node.remembered_allocations;
  if (allocation.facts.state == AllocationState::kEnded) return;
  allocation.node_place = node.allocations.size();
  node.allocations.push_back(&allocation);
  if (allocation.facts.state == AllocationState::kRunning) SetDeadline(state, allocation, true);
  node.free.AddTimes(request.shape->amounts, request.shape->kinds, -1);
  state.node_index.NoteChange(node);
}

void Grant(State& state, Request& request, Node& node) {
  // Room that an allocation frees most often goes to the same request, whose path is at hand.
  if (!request.progressed) PrefetchPathOf(request);
  App& app = *request.app;
  Allocation& allocation = state.allocations.Add({.id = state.allocations.NextId(),
                                                  .app = app.id(),
                                                  .node = node.id(),
                                                  .request = request.ordinal,
                                                  .granted = state.now});
  if (request.reruns.empty()) {
    allocation.facts.index = request.progress.next_index++;
  } else {
    std::tie(allocation.facts.index, allocation.facts.attempt) = *request.reruns.begin();
    SetRerun(state, request, allocation.facts.index, 0);
  }
  if (!app.facts.started) {
    app.facts.started = state.now;
    state.changes.NoteFacts(app);
    // It takes a place, and leaves the groups that wait for one.
    if (app.under_max_apps) Relocate(state, app, *app.queue);
  }
  Link(state, allocation, request, node);
  Recount(state, request, 1);
  node.unconfirmed_starts.push_back(allocation.facts.id);
  state.changes.NoteOrders(node);
  state.changes.NoteProgress(request);
  state.shares.Earn(ShareKeeper::kPerAllocation);
  Announce(state, allocation, allocation.facts.grant_event);
}

void End(State& state, Allocation& allocation, EndReason reason, int32_t exit_code) {
  Request& request = *allocation.request;
  PrefetchPathOf(request);
  AllocationFacts& facts = allocation.facts;
  SetDeadline(state, allocation, false);
  // The reason for a stop outranks however the stop turned out.
  if (facts.state == AllocationState::kRunning) facts.reason = reason;
  facts.state = AllocationState::kEnded;
  facts.exit_code = exit_code;
  facts.ended = state.now;

  if (IsLoss(facts.reason)) {
    SetRerun(state, request, facts.index, facts.attempt + 1);
  } else if (facts.reason == EndReason::kFailed || facts.reason == EndReason::kTimeLimit) {
    ++request.progress.failed;
    ++request.app->failed;
  } else if (facts.reason != EndReason::kCancelled && facts.reason != EndReason::kLeaseExpired) {
    ++request.progress.finished;
    ++request.app->finished;
  }
  TakeOffNode(state, allocation);
  Recount(state, request, -1);
  state.past.allocations.push_back(&allocation);
  state.changes.NoteProgress(request);
  state.shares.Earn(ShareKeeper::kPerAllocation);
  Announce(state, allocation, facts.end_event);
}

void Stop(State& state, Allocation& allocation, EndReason reason) {
  if (allocation.facts.state != AllocationState::kRunning) return;
  OrderStop(state, allocation);
  if (allocation.request->spec.command == nullptr) {
    End(state, allocation, reason);
    return;
  }
  SetDeadline(state, allocation, false);
  allocation.facts.state = AllocationState::kStopping;
  allocation.facts.reason = reason;
  ++allocation.node->stopping;
  Announce(state, allocation, allocation.facts.notice_event);
}

void EndApp(State& state, App& app, AppOutcome outcome, EndReason reason) {
  state.apps.End(app, outcome, state.now);
  for (const std::unique_ptr<Request>& request : app.requests) {
    Recount(state, *request, 0);
    while (!request->reruns.empty()) SetRerun(state, *request, request->reruns.begin()->first, 0);
  }
  int64_t unseen = app.totals.running();
  for (Allocation* allocation = app.newest; unseen > 0; allocation = allocation->older) {
    if (allocation->facts.state == AllocationState::kEnded) continue;
    --unseen;
    Stop(state, *allocation, reason);
  }
  EraseEnvironments(state, app);
  state.changes.NoteFacts(app);
  ReviewApp(state, app);
}

void ReviewApp(State& state, App& app) {
  if (app.totals.running() > 0 || app.totals.pending() > 0 || app.retired()) return;
  if (!app.live()) {
    Retire(state, app);
  } else if (!app.open()) {
    EndApp(state, app, app.failed > 0 ? AppOutcome::kFailed : AppOutcome::kFinished,
           EndReason::kNone);
  }
}

}  // namespace fairshare
