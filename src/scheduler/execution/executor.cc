#include "scheduler/execution/executor.h"

#include <algorithm>
#include <cstring>

#include "scheduler/accounting/pending.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {

namespace {

// Its earliest promise to a hold whose room, or whose part of a max or limit, it is let into.
void NoteGap(const Request& request, const Hold& hold, absl::Time now, CopyOnWrite<Terms>& terms) {
  if (hold.request == &request || !request.spec.time_limit ||
      !hold.LetsIn(request.group->stay, now))
    return;
  if (terms.get() != nullptr && terms.get()->gone_by <= hold.gap_ends) return;
  terms.Write().holder = hold.request->app->id();
  terms.Write().gone_by = hold.gap_ends;
}

CopyOnWrite<Terms> TermsOfGrant(const Request& request, const Node& node, absl::Time now) {
  CopyOnWrite<Terms> terms;
  // While its share is less than it asks for, others want that room too.
  const auto has_waited_its_turn = [&](const Contender& contender) {
    for (const Kind kind : request.shape->kinds) {
      const double inverse = contender.inverse_share[kind];
      if (static_cast<double>(request.shape->total[kind]) * inverse > 1 + 1e-6) return true;
    }
    return false;
  };
  if (has_waited_its_turn(*request.leaf)) terms.Write().turn_of_leaf = true;
  if (has_waited_its_turn(*request.contender)) terms.Write().turn_of_user = true;
  if (request.group->stay == absl::InfiniteDuration()) return terms;
  for (const NodeHold& on_node : node.holds) NoteGap(request, *on_node.hold, now, terms);
  for (const Queue* queue = request.leaf; queue != nullptr; queue = queue->parent) {
    if (queue->max_kinds.empty()) continue;
    for (const Hold* const hold : queue->holds) NoteGap(request, *hold, now, terms);
  }
  for (const Account* const account : request.group->limits) {
    for (const Hold* const hold : account->holds) NoteGap(request, *hold, now, terms);
  }
  return terms;
}

}  // namespace

void Executor::SetRerun(Request& request, int64_t index, Attempt attempt) {
  if (attempt.number == 0) {
    request.reruns.erase(index);
  } else {
    request.reruns[index] = attempt;
  }
  tables_.changes.reruns.push_back({request.app->id(), request.ordinal, index, attempt});
}

void Executor::Recount(Request& request, int64_t running) {
  const int64_t pending = PendingOf(request, request.running + running) - request.pending;
  if (running == 0 && pending == 0) return;
  ledger_.PushUp(request, running, pending);
  holds_.NoteChange();
  if (request.held > request.pending) holds_.Trim(request);
  for (Request* later = request.later; later != nullptr; later = later->later) Recount(*later, 0);
}

void Executor::SetDeadline(const Allocation& allocation, bool applies) {
  const std::optional<absl::Duration>& limit = allocation.request->spec.time_limit;
  if (!limit) return;
  const std::pair deadline(allocation.facts.granted + *limit, allocation.facts.id);
  if (applies) {
    deadlines_.insert(deadline);
  } else {
    deadlines_.erase(deadline);
  }
}

// It counts from each allocation's start, for those that already run too.
void Executor::SetTimeLimit(Request& request, const std::optional<absl::Duration>& limit) {
  if (limit == request.spec.time_limit) return;
  const auto set_deadlines = [&](bool apply) {
    for (const Allocation* at = request.app->oldest; at != nullptr; at = at->newer) {
      if (at->request == &request && at->facts.state == AllocationState::kRunning)
        SetDeadline(*at, apply);
    }
  };
  set_deadlines(false);
  request.spec.time_limit = limit;
  set_deadlines(true);
  deadlines_seen_through_ = absl::InfinitePast();
  relocator_.Reshape(request, *request.shape);
  for (const Allocation* const allocation : tables_.allocations.Of(request)) {
    Rewithhold(*allocation->node);
    holds_.NoteRoomOn(*allocation->node, absl::InfiniteFuture());
    placer_.NoteRoom(*allocation->node);
    if (!allocation->facts.timed_by_node) continue;
    allocation->node->untold_limits.push_back(allocation->facts.id);
    tables_.changes.NoteOrders(*allocation->node);
  }
  tables_.changes.request_specs.push_back(&request);
}

void Executor::Link(Allocation& allocation, Request& request, Node& node) {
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
  if (allocation.facts.state == AllocationState::kRunning) SetDeadline(allocation, true);
  node.free.AddTimes(request.shape->amounts, request.shape->kinds, -1);
  Occupy(allocation);
  ledger_.ChargeByNode(allocation, 1);
  placer_.index().NoteChange(node);
}

int64_t Executor::TakeNextIndex(Request& request) {
  while (true) {
    const int64_t index = IndexAt(request, request.progress.next_index++);
    if (request.skipped.empty() || request.skipped.erase(index) == 0) return index;
    SetRerun(request, index, {0});
  }
}

void Executor::GrantOne(Request& request, Node& node) {
  // Room that an allocation frees most often goes to the same request, whose path is at hand.
  if (!request.progressed) PrefetchPathOf(request);
  App& app = *request.app;
  Allocation& allocation = tables_.allocations.Add({.id = tables_.allocations.NextId(),
                                                    .app = app.id(),
                                                    .node = node.id(),
                                                    .request = request.ordinal,
                                                    .granted = tables_.now});
  if (request.reruns.empty()) {
    allocation.facts.index = TakeNextIndex(request);
  } else {
    const auto [index, attempt] = *request.reruns.begin();
    allocation.facts.index = index;
    allocation.facts.attempt = attempt.number;
    allocation.facts.failures = attempt.failures;
    SetRerun(request, index, {0});
  }
  if (!app.facts.started) {
    app.facts.started = tables_.now;
    NoteMilestone(app, kAtStart, true);
    tables_.changes.NoteFacts(app);
    // It takes a place, and leaves the groups that wait for one.
    if (app.under_max_apps) relocator_.Move(app, *app.queue);
  }
  allocation.facts.timed_by_node = request.spec.command != nullptr && node.facts.spec.keeps_time;
  allocation.facts.heavy = granted_heavy_.Shared(ChooseHeavy(node, *request.shape));
  allocation.facts.terms = TermsOfGrant(request, node, tables_.now);
  if (!node.models.empty() && request.shape->kinds.Has(kGpu) && request.shape->model.empty())
    allocation.facts.terms.Write().models =
        tables_.kinds.ToNamed(ModelsOf(node, allocation.facts.heavy.get(), tables_.kinds));
  Link(allocation, request, node);
  Recount(request, 1);
  node.unconfirmed_starts.push_back(allocation.facts.id);
  tables_.changes.NoteOrders(node);
  tables_.changes.NoteProgress(request);
  shares_.Earn(ShareKeeper::kPerAllocation);
  tables_.changes.NoteEvent(allocation, allocation.facts.grant_event);
}

void Executor::Grant(Request& request, absl::Span<const Site> sites) {
  std::vector<Site> by_name;
  if (request.gang && request.spec.placement.one_per_node) [[unlikely]] {
    // Scripts take the first of the sorted names for rank 0.
    by_name.assign(sites.begin(), sites.end());
    std::ranges::sort(by_name, [](const Site& a, const Site& b) {
      return strverscmp(a.node->facts.spec.name.c_str(), b.node->facts.spec.name.c_str()) < 0;
    });
    sites = by_name;
  }
  for (const auto [node, count] : sites) {
    for (int64_t i = 0; i < count; ++i) GrantOne(request, *node);
  }
}

}  // namespace fairshare
