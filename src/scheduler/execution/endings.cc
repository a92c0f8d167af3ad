// The part of the Executor that stops and ends allocations, gangs and apps.
#include <utility>

#include "scheduler/accounting/pending.h"
#include "scheduler/execution/executor.h"
#include "scheduler/holds/notices.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {

namespace {

constexpr absl::Duration kKeepsEnvironments = absl::Hours(7 * 24);
constexpr AllocationId kLastId{std::numeric_limits<uint64_t>::max()};

bool MayRunAgain(const RequestSpec& request, const Ending& ending) {
  if (request.command == nullptr || ending.never_started) return true;
  if (request.requeue != Requeue::kIfStopped) return request.requeue == Requeue::kAlways;
  return !ending.may_still_run || request.array.retries > 0 || request.mode == RequestMode::kKeep;
}

// Whatever the node says, it ran between its grant and now.
void NoteTimes(const Ending& ending, AllocationFacts& facts) {
  if (!ending.ran && !ending.at && !ending.never_started) return;
  const absl::Duration held = facts.ended - facts.granted;
  absl::Duration ran =
      std::clamp(ending.ran.value_or(absl::ZeroDuration()), absl::ZeroDuration(), held);
  const absl::Duration until = ending.at ? std::clamp(*ending.at - facts.granted, ran, held) : ran;
  if (!ending.ran && !ending.never_started) ran = until;
  facts.started_after = absl::ToInt64Nanoseconds(until - ran);
  facts.reported_after = absl::ToInt64Nanoseconds(held - until);
}

bool HasGivenUp(const Request& gang) {
  for (const Allocation* at = gang.app->newest; at != nullptr; at = at->older) {
    if (at->request == &gang && at->facts.given_up) return true;
  }
  return false;
}

AppOutcome OutcomeOf(const App& app) {
  const auto was_cut_short = [](const auto& request) { return UnmetOf(*request, 0) > 0; };
  if (app.facts.barred && (app.open() || std::ranges::any_of(app.requests, was_cut_short)))
    return AppOutcome::kCancelled;
  if (app.failed > 0) return AppOutcome::kFailed;
  return app.cancelled > 0 && app.finished == 0 ? AppOutcome::kCancelled : AppOutcome::kFinished;
}

bool HasBlockedWork(const App& app) {
  if (!app.blocked) return !app.requests.empty() && !app.requests[0]->blocked.empty();
  return std::ranges::any_of(app.requests,
                             [](const auto& request) { return LeftOf(*request, 0) > 0; });
}

}  // namespace

void Executor::End(Allocation& allocation, const Ending& ending) {
  if (allocation.facts.state == AllocationState::kEnded) return;
  Request& request = *allocation.request;
  PrefetchPathOf(request);
  AllocationFacts& facts = allocation.facts;
  SetDeadline(allocation, false);
  if (allocation.leaving()) Ledger::PushUpLeaving(request, -1);
  // The reason for a stop outranks however the stop turned out.
  if (facts.state == AllocationState::kRunning || ending.outranks_stop)
    facts.reason = ending.reason;
  // But a member fails as soon as another's node dies, long before that node is given up.
  if (facts.reason == EndReason::kGangFailed &&
      (ending.reason == EndReason::kNodeLost || ending.reason == EndReason::kNodeRebooted))
    facts.reason = ending.reason;
  facts.given_up =
      IsLoss(facts.reason) && request.app->live() && !MayRunAgain(request.spec, ending);
  facts.state = AllocationState::kEnded;
  facts.exit_code = ending.exit_code;
  facts.ended = tables_.now;
  NoteTimes(ending, facts);

  CountEnding(allocation);
  if (request.spec.mode == RequestMode::kKeep && request.spec.command != nullptr)
    BackOff(allocation);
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
  if (facts.reason == EndReason::kPreempted) {
    request.last_preemption = facts.notice;
    ++request.progress.preempted;
    ++request.app->preempted;
    for (Queue* queue = request.leaf; queue != nullptr; queue = queue->parent) ++queue->preempted;
  }
  if (facts.runs_again()) {
    // Other members of a gang may have started under this number.
    const uint32_t used = facts.reason == EndReason::kNotStarted && !request.gang ? 0 : 1;
    if (request.app->live()) SetRerun(request, facts.index, {facts.attempt + used, facts.failures});
  } else if (IsFailure(facts.reason) && std::cmp_less(facts.failures, request.spec.array.retries) &&
             request.app->live()) {
    SetRerun(request, facts.index, {facts.attempt + 1, facts.failures + 1});
  } else if (facts.reason == EndReason::kCancelled && request.app->live()) {
    CountCancelled(request, facts.index);
  } else if (facts.has_failed()) {
    ++request.progress.failed;
    ++request.app->failed;
    if (facts.reason != EndReason::kGangFailed) request.app->last_failure = facts.id;
    NoteMilestone(*request.app, facts.index, false);
  } else if (facts.reason != EndReason::kCancelled && facts.reason != EndReason::kLeaseExpired) {
    ++request.progress.finished;
    ++request.app->finished;
    NoteMilestone(*request.app, facts.index, true);
  }
}

void Executor::CountCancelled(Request& request, int64_t index) {
  ++request.progress.cancelled;
  ++request.app->cancelled;
  NoteMilestone(*request.app, index, false);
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
  ledger_.ChargeByNode(allocation, -1);
  if (!node.plain) holds_.NoteRoomOn(node, allocation.facts.granted);
  placer_.NoteRoom(node);
}

void Executor::Stop(Allocation& allocation, EndReason reason) {
  if (allocation.facts.state != AllocationState::kRunning) return;
  allocation.node->untold_stops.push_back(allocation.facts.id);
  tables_.changes.NoteOrders(*allocation.node);
  if (allocation.request->spec.command == nullptr) {
    End(allocation, {reason});
    return;
  }
  SetDeadline(allocation, false);
  if (!allocation.leaving()) Ledger::PushUpLeaving(*allocation.request, 1);
  allocation.facts.state = AllocationState::kStopping;
  holds_.NoteChange();
  allocation.facts.reason = reason;
  tables_.changes.NoteEvent(allocation, allocation.facts.notice_event);
}

void Executor::Protect(Allocation& allocation) {
  AllocationFacts& facts = allocation.facts;
  facts.terms.Write().protected_until = tables_.now + absl::Minutes(1);
  if (facts.state == AllocationState::kStopping && facts.reason == EndReason::kPreempted &&
      facts.notice.get() != nullptr && facts.notice.get()->in_force() &&
      !allocation.request->breaking && allocation.request->app->live()) {
    facts.state = AllocationState::kRunning;
    facts.reason = EndReason::kNone;
    facts.notice_event = 0;
    SetDeadline(allocation, true);
    std::erase(allocation.node->untold_stops, facts.id);
    std::erase(allocation.node->told_stops, facts.id);
  }
  Spare(tables_.changes, allocation, EndReason::kPreempted);
  holds_.NoteChange();
}

void Executor::StopOverdue() {
  if (NextDeadline() > tables_.now) return;
  std::vector<AllocationId> overdue;
  for (auto at = deadlines_.upper_bound({deadlines_seen_through_, kLastId});
       at != deadlines_.end() && at->first <= tables_.now; ++at)
    overdue.push_back(at->second);
  deadlines_seen_through_ = tables_.now;
  for (const AllocationId id : overdue) {
    Allocation& allocation = *tables_.allocations.Find(id);
    if (!allocation.facts.timed_by_node) Stop(allocation, EndReason::kTimeLimit);
  }
}

absl::Time Executor::NextDeadline() const {
  auto next = deadlines_.begin();
  if (next != deadlines_.end() && next->first <= deadlines_seen_through_)
    next = deadlines_.upper_bound({deadlines_seen_through_, kLastId});
  return next == deadlines_.end() ? absl::InfiniteFuture() : next->first;
}

void Executor::BackOff(const Allocation& ended) {
  constexpr int kMostDoublings = 8;
  Request& request = *ended.request;
  if (request.backs_off || IsLoss(ended.facts.reason) || !request.app->live()) return;
  if (!HasFailedQuickly(ended.facts)) {
    request.pauses = 0;
    return;
  }
  request.backs_off = true;
  ++request.app->backing_off;
  const absl::Duration pause = absl::Seconds(1 << std::min(request.pauses++, kMostDoublings));
  tables_.timers.Set(
      {tables_.now + pause, TimerKind::kBackOff, Number(request.app->id()), request.ordinal});
}

void Executor::EndBackOff(AppId id, uint32_t ordinal) {
  App* const app = tables_.apps.Find(id);
  if (app == nullptr || app->retired()) return;
  app->requests[ordinal]->backs_off = false;
  --app->backing_off;
  Recount(*app->requests[ordinal], 0);
  FinishIfDone(*app);
}

void Executor::StopRestOfGang(const Allocation& ended) {
  Request& gang = *ended.request;
  const EndReason cause = ended.facts.reason;
  const bool frees_the_rest = cause == EndReason::kCompleted && gang.spec.command != nullptr &&
                              gang.spec.command->first_only;
  if (gang.running == 0 || (!IsLoss(cause) && !IsFailure(cause) && !frees_the_rest)) return;
  if (std::exchange(gang.breaking, true)) return;
  EndReason reason = ended.facts.runs_again() ? EndReason::kGangBroken : EndReason::kGangFailed;
  if (frees_the_rest) reason = EndReason::kReleased;
  // These befall all members alike.
  if (cause == EndReason::kPreempted || cause == EndReason::kTimeLimit) reason = cause;
  for (Allocation* const member : tables_.allocations.Of(gang)) Stop(*member, reason);
}

void Executor::RegroupGang(Request& gang) {
  gang.breaking = false;
  gang.first_member = gang.last_member = {};
  if (gang.reruns.empty() || !gang.app->live()) return;
  if (HasGivenUp(gang)) {
    gang.progress.failed += std::ssize(gang.reruns);
    gang.app->failed += std::ssize(gang.reruns);
    while (!gang.reruns.empty()) SetRerun(gang, gang.reruns.begin()->first, {0});
    return;
  }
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
    for (const int64_t index : std::exchange(request->blocked, {})) SetRerun(*request, index, {0});
  }
  const std::vector<Allocation*> held = AllocationsOf(app);
  for (size_t left = held.size(); left > 0; --left) Stop(*held[left - 1], reason);

  tables_.changes.NoteFacts(app);
  FinishIfDone(app);
}

void Executor::FinishIfDone(App& app) {
  if (app.totals.running() > 0 || app.totals.pending() > 0 || app.retired()) return;
  if (!app.live()) {
    Retire(app);
    tables_.changes.retired.push_back(&app);
    NoteMilestone(app, kAtEnd, HasSucceeded(app));
    for (Shape* const shape : ledger_.Leave(app)) placer_.shapes().Drop(*shape);
    tables_.tree.NoteAppLeft(*std::exchange(app.queue, nullptr));
  } else if (app.facts.barred || (!app.open() && app.backing_off == 0 && !HasBlockedWork(app))) {
    EndApp(app, OutcomeOf(app), EndReason::kNone);
  }
}

void Executor::Retire(App& app) {
  tables_.loads.Retire(app);
  tables_.past.apps.push_back(&app);
  const auto has_environment = [](const auto& request) { return request->environment_id != 0; };
  if (app.facts.outcome != AppOutcome::kFailed) {
    tables_.loads.EraseEnvironments(app);
  } else if (std::ranges::any_of(app.requests, has_environment)) {
    tables_.past.with_environments.push_back(app.id());
  }
}

void Executor::EraseOldEnvironments() {
  for (std::deque<AppId>& ids = tables_.past.with_environments; !ids.empty(); ids.pop_front()) {
    App* const app = tables_.apps.Find(ids.front());
    if (app == nullptr) continue;
    if (app->facts.ended.value_or(absl::InfinitePast()) + kKeepsEnvironments > tables_.now) return;
    tables_.loads.EraseEnvironments(*app);
  }
}

}  // namespace fairshare
