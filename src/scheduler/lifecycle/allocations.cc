#include "scheduler/lifecycle/allocations.h"

#include <algorithm>

#include "scheduler/contention/claims.h"
#include "scheduler/lifecycle/gangs.h"
#include "scheduler/lifecycle/relocation.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {
namespace {

[[gnu::always_inline]] inline void PrefetchPathOf(const Request& request) {
  const App& app = *request.app;
  const Part& part = *request.part;
  const Queue& leaf = *request.leaf;
  const ShapeGroup& group = *request.group;
  Prefetch(request.progress, request.spec.number, request.spec.resources, request.spec.time_limit,
           *request.ask);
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

// Whoever stores an ending reads these next.
[[gnu::always_inline]] inline void PrefetchNamesOf(const Request& request) {
  const AppFacts& app = request.app->facts;
  Prefetch(app.settings.name, app.settings.user, app.queue);
  const NamedAmounts& resources = request.spec.resources;
  if (!resources.empty()) Prefetch(*resources.begin(), resources.begin()->second);
}

void TakeOffNode(State& state, Allocation& allocation) {
  Node& node = *allocation.node;
  const Shape& shape = *allocation.request->shape;
  node.allocations[allocation.node_place] = node.allocations.back();
  node.allocations.back()->node_place = allocation.node_place;
  node.allocations.pop_back();
  if (allocation.facts.notice_event != 0) --node.stopping;
  node.free.AddTimes(shape.amounts, shape.kinds, 1);
  if (node.allocations.empty()) node.idle_since = state.now;
  if (node.intricate) [[unlikely]] {
    Vacate(allocation);
    state.ledger.ChargeVolumes(allocation, -1);
    StirClaimsOn(state, node, allocation.facts.granted);
  }
  state.placer.NoteRoom(node);
}

void OrderStop(State& state, Allocation& allocation) {
  allocation.node->untold_stops.push_back(allocation.facts.id);
  state.changes.NoteOrders(*allocation.node);
}

void EraseEnvironments(State& state, App& app) {
  for (const std::unique_ptr<Request>& request : app.requests) {
    std::shared_ptr<const Command>& command = request->spec.command;
    if (command == nullptr || command->environment.empty()) continue;
    command = std::make_shared<const Command>(Command{.arguments = command->arguments,
                                                      .directory = command->directory,
                                                      .output = command->output,
                                                      .umask = command->umask});
    state.changes.request_specs.push_back(request.get());
  }
}

void Retire(State& state, App& app) {
  for (Shape* const shape : state.ledger.Leave(app)) state.shapes.Drop(*shape);
  state.tree.NoteAppLeft(*std::exchange(app.queue, nullptr));
  state.past.apps.push_back(&app);
}

}  // namespace

void Announce(State& state, Allocation& allocation, uint64_t& event) {
  App& app = *allocation.request->app;
  event = app.events.Append(allocation);
  state.changes.allocations.push_back(allocation.facts);
  state.changes.NoteNews(app);
}

void SetRerun(State& state, Request& request, int64_t index, Attempt attempt) {
  if (attempt.number == 0) {
    request.reruns.erase(index);
  } else {
    request.reruns[index] = attempt;
  }
  state.changes.reruns.push_back({request.app->id(), request.ordinal, index, attempt});
}

std::vector<Allocation*> AllocationsOf(const App& app) {
  std::vector<Allocation*> found;
  for (Allocation* at = app.newest; std::ssize(found) < app.totals.running(); at = at->older) {
    if (at->facts.state != AllocationState::kEnded) found.push_back(at);
  }
  std::ranges::reverse(found);
  return found;
}

std::vector<Allocation*> AllocationsOf(const State& state, const Request& request) {
  std::vector<Allocation*> found;
  for (uint64_t id = Number(request.first_member);
       request.gang && id <= Number(request.last_member); ++id) {
    Allocation* const member = state.allocations.Find(AllocationId{id});
    if (member != nullptr && member->facts.state != AllocationState::kEnded)
      found.push_back(member);
  }
  if (request.gang) return found;
  for (Allocation* at = request.app->newest; std::ssize(found) < request.running; at = at->older) {
    if (at->request == &request && at->facts.state != AllocationState::kEnded) found.push_back(at);
  }
  std::ranges::reverse(found);
  return found;
}

// The order of the node's own list depends on its history.
std::vector<Allocation*> AllocationsOn(const Node& node) {
  std::vector<Allocation*> found = node.allocations;
  std::ranges::sort(found, {}, [](const Allocation* allocation) { return allocation->facts.id; });
  return found;
}

int64_t LeftOf(const Request& request, int64_t running) {
  if (!request.app->live()) return 0;
  const RequestProgress& progress = request.progress;
  const int64_t spent = request.spec.mode == RequestMode::kCount
                            ? progress.finished + progress.failed + progress.cancelled
                            : 0;
  if (request.gang && spent + running > 0) return 0;
  return std::max<int64_t>(0, request.spec.number - spent - running);
}

int64_t PendingOf(const Request& request, int64_t running) {
  const int64_t left = LeftOf(request, running);
  const int64_t most = request.arrayed ? request.spec.array.max_parallel : 0;
  return most == 0 ? left : std::clamp<int64_t>(most - running, 0, left);
}

void Recount(State& state, Request& request, int64_t running) {
  const int64_t pending = PendingOf(request, request.running + running) - request.pending;
  if (running == 0 && pending == 0) return;
  state.ledger.PushUp(request, running, pending);
  state.reviews.dirty = true;
  if (request.claimed > request.pending) [[unlikely]]
    TrimClaims(state, request);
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
  if (request.gang) [[unlikely]] {
    if (request.first_member == AllocationId{}) request.first_member = allocation.facts.id;
    request.last_member = allocation.facts.id;
  }
  allocation.node_place = node.allocations.size();
  node.allocations.push_back(&allocation);
  if (allocation.facts.state == AllocationState::kRunning) SetDeadline(state, allocation, true);
  node.free.AddTimes(request.shape->amounts, request.shape->kinds, -1);
  if (node.intricate || allocation.facts.heavy.get() != nullptr) [[unlikely]] {
    Occupy(allocation);
    state.ledger.ChargeVolumes(allocation, 1);
  }
  state.node_index.NoteChange(node);
}

namespace {

int64_t TakeNextIndex(State& state, Request& request) {
  if (!request.arrayed) return request.progress.next_index++;
  while (true) {
    const int64_t index = IndexAt(request, request.progress.next_index++);
    if (request.skipped.empty() || request.skipped.erase(index) == 0) return index;
    SetRerun(state, request, index, {0});
  }
}

void GrantOne(State& state, Request& request, Node& node) {
  // Room that an allocation frees most often goes to the same request, whose path is at hand.
  if (!request.progressed) PrefetchPathOf(request);
  App& app = *request.app;
  Allocation& allocation = state.allocations.Add({.id = state.allocations.NextId(),
                                                  .app = app.id(),
                                                  .node = node.id(),
                                                  .request = request.ordinal,
                                                  .granted = state.now});
  if (request.reruns.empty()) {
    allocation.facts.index = TakeNextIndex(state, request);
  } else {
    const auto [index, attempt] = *request.reruns.begin();
    allocation.facts.index = index;
    allocation.facts.attempt = attempt.number;
    allocation.facts.failures = attempt.failures;
    SetRerun(state, request, index, {0});
  }
  if (!app.facts.started) {
    app.facts.started = state.now;
    state.changes.NoteFacts(app);
    // It takes a place, and leaves the groups that wait for one.
    if (app.under_max_apps) Relocate(state, app, *app.queue);
  }
  if (node.intricate) [[unlikely]]
    allocation.facts.heavy = ChooseHeavy(node, *request.shape);
  Link(state, allocation, request, node);
  Recount(state, request, 1);
  node.unconfirmed_starts.push_back(allocation.facts.id);
  state.changes.NoteOrders(node);
  state.changes.NoteProgress(request);
  state.shares.Earn(ShareKeeper::kPerAllocation);
  Announce(state, allocation, allocation.facts.grant_event);
}

void CountEnding(State& state, const Allocation& allocation) {
  Request& request = *allocation.request;
  const AllocationFacts& facts = allocation.facts;
  if (IsLoss(facts.reason)) {
    if (request.app->live())
      SetRerun(state, request, facts.index, {facts.attempt + 1, facts.failures});
    if (facts.reason != EndReason::kPreempted) return;
    request.last_preemption = facts.notice;
    ++request.progress.preempted;
    ++request.app->preempted;
    for (Queue* queue = request.leaf; queue != nullptr; queue = queue->parent) ++queue->preempted;
  } else if (IsFailure(facts.reason) && std::cmp_less(facts.failures, request.spec.array.retries) &&
             request.app->live()) {
    SetRerun(state, request, facts.index, {facts.attempt + 1, facts.failures + 1});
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

}  // namespace

void Grant(State& state, Request& request, absl::Span<const Site> sites) {
  for (const auto [node, count] : sites) {
    for (int64_t i = 0; i < count; ++i) GrantOne(state, request, *node);
  }
}

void End(State& state, Allocation& allocation, EndReason reason, int32_t exit_code) {
  if (allocation.facts.state == AllocationState::kEnded) return;
  Request& request = *allocation.request;
  PrefetchPathOf(request);
  AllocationFacts& facts = allocation.facts;
  SetDeadline(state, allocation, false);
  if (allocation.leaving()) Ledger::PushUpLeaving(request, -1);
  // The reason for a stop outranks however the stop turned out.
  if (facts.state == AllocationState::kRunning) facts.reason = reason;
  // But a member fails as soon as another's node dies, long before that node is given up.
  if (facts.reason == EndReason::kGangFailed &&
      (reason == EndReason::kNodeLost || reason == EndReason::kNodeRebooted))
    facts.reason = reason;
  facts.state = AllocationState::kEnded;
  facts.exit_code = exit_code;
  facts.ended = state.now;

  CountEnding(state, allocation);
  if (request.gang && request.running == 1) [[unlikely]]
    RegroupGang(state, request);
  TakeOffNode(state, allocation);
  PrefetchNamesOf(request);
  Recount(state, request, -1);
  state.past.allocations.push_back(&allocation);
  state.changes.NoteProgress(request);
  state.shares.Earn(ShareKeeper::kPerAllocation);
  Announce(state, allocation, facts.end_event);
  if (request.gang) [[unlikely]]
    StopRestOfGang(state, allocation);
}

void Stop(State& state, Allocation& allocation, EndReason reason) {
  if (allocation.facts.state != AllocationState::kRunning) return;
  OrderStop(state, allocation);
  if (allocation.request->spec.command == nullptr) {
    End(state, allocation, reason);
    return;
  }
  SetDeadline(state, allocation, false);
  if (!allocation.leaving()) Ledger::PushUpLeaving(*allocation.request, 1);
  allocation.facts.state = AllocationState::kStopping;
  state.reviews.dirty = true;
  allocation.facts.reason = reason;
  ++allocation.node->stopping;
  Announce(state, allocation, allocation.facts.notice_event);
}

void EndApp(State& state, App& app, AppOutcome outcome, EndReason reason) {
  state.apps.End(app, outcome, state.now);
  for (const std::unique_ptr<Request>& request : app.requests) {
    Recount(state, *request, 0);
    while (!request->reruns.empty()) SetRerun(state, *request, request->reruns.begin()->first, {0});
    for (const int64_t index : std::exchange(request->skipped, {}))
      SetRerun(state, *request, index, {0});
  }
  const std::vector<Allocation*> held = AllocationsOf(app);
  for (size_t left = held.size(); left > 0; --left) Stop(state, *held[left - 1], reason);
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
