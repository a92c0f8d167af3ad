#include "scheduler/accounting/ledger.h"

#include <algorithm>
#include <functional>

#include "scheduler/accounting/accounts.h"
#include "scheduler/accounting/entries.h"
#include "scheduler/accounting/history.h"
#include "scheduler/accounting/keys.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/accounting/staleness.h"

namespace fairshare {
namespace {

void RefreshGroup(ShapeGroup& group) {
  if (!Waits(group)) {
    group.part->groups.Remove(group.entry);
    return;
  }
  if (!group.entry.linked()) group.untried = true;
  group.part->groups.Put(group.entry, group.waiting.top().key, SummaryOf(group));
}

void StartWaiting(Request& request) {
  Ask& ask = *request.ask;
  if (ask.waiting.empty()) {
    ask.waiting_place = ask.app->waiting_asks.size();
    ask.app->waiting_asks.push_back(&ask);
  }
  ask.waiting.insert(
      std::ranges::upper_bound(ask.waiting, request.ordinal, std::greater(), &Request::ordinal),
      &request);
}

void StopWaiting(Request& request) {
  Ask& ask = *request.ask;
  ask.waiting.erase(
      std::ranges::lower_bound(ask.waiting, request.ordinal, std::greater(), &Request::ordinal));
  if (!ask.waiting.empty()) return;
  auto& asks = ask.app->waiting_asks;
  asks[ask.waiting_place] = asks.back();
  asks.back()->waiting_place = ask.waiting_place;
  asks.pop_back();
  ask.group->waiting.Remove(ask);
  RefreshGroup(*ask.group);
}

void RekeyAsk(Ask& ask) {
  OrderKey key = ask.app->key;
  key.request = ask.waiting.back()->ordinal;
  ShapeGroup& group = *ask.group;
  group.waiting.Put(ask, key);
  if (group.entry.linked()) group.part->groups.Move(group.entry, group.waiting.top().key);
}

bool MaxMayBar(const Queue& queue, KindSet kinds) {
  for (const Kind kind : kinds& queue.max_kinds) {
    const int64_t taken = queue.totals.usage()[kind] + queue.held[kind];
    if (taken + queue.largest_request[kind] > queue.max[kind]) return true;
  }
  return false;
}

}  // namespace

void Ledger::PushUp(Request& request, int64_t running, int64_t pending) {
  App& app = *request.app;
  const Shape& shape = *request.shape;
  ShapeGroup& group = *request.group;

  const bool waited = request.pending > 0;
  request.running += running;
  request.pending += pending;
  group.running += running;
  group.pending += pending;
  app.totals.Add(shape.amounts, shape.kinds, running, pending);
  AddRunnableDemand(group, running + (group.viable ? pending : 0));
  for (Account* const account : app.accounts) {
    if (!IsChargedTo(request, *account)) continue;
    account->totals.Add(shape.amounts, shape.kinds, running, pending);
    if (running < 0 && !account->barred.empty()) Unbar(*account, app.queue);
  }

  if (!waited && request.pending > 0) {
    request.waiting_since = now_;
    StartWaiting(request);
  }
  if (volume_refused_ && running < 0) [[unlikely]] {
    volume_refused_ = false;
    Reopen(tree_.root());
  }
  if (waited && request.pending == 0) StopWaiting(request);
  RekeyApp(app);
  if (waited != (request.pending > 0) && !request.ask->waiting.empty()) {
    RekeyAsk(*request.ask);
    RefreshGroup(group);
  }

  for (Queue* queue = app.queue; queue != nullptr; queue = queue->parent) {
    if (running < 0 && MaxMayBar(*queue, shape.kinds)) Reopen(*queue);
    if (running != 0 && HasHistory(*queue)) NotePastUsage(*queue);
    queue->totals.Add(shape.amounts, shape.kinds, running, pending);
    RekeyQueue(*queue);
  }
}

void Ledger::PushUpHeld(Request& request, int64_t allocations, bool preempts) {
  const Shape& shape = *request.shape;
  request.held += allocations;
  bool lets_go = false;
  for (Queue* queue = request.leaf; queue != nullptr; queue = queue->parent) {
    if (allocations < 0 && MaxMayBar(*queue, shape.kinds)) {
      Reopen(*queue);
      lets_go = true;
    }
    queue->held.AddTimes(shape.amounts, shape.kinds, allocations);
    if (preempts) queue->preempting.AddTimes(shape.amounts, shape.kinds, allocations);
  }
  if (lets_go) RefreshPath(*request.leaf);
}

void Ledger::PushUpLeaving(Request& request, int64_t allocations) {
  request.leaving += allocations;
  for (Queue* queue = request.leaf; queue != nullptr; queue = queue->parent)
    queue->leaving.AddTimes(request.shape->amounts, request.shape->kinds, allocations);
}

Ledger::Charge Ledger::Uncharge(Request& request) {
  const Charge charge{request.running, request.pending, request.leaving, request.waiting_since};
  for (const Hold* const hold : request.holds) PushUpHeld(request, -hold->count, hold->preempts());
  PushUpLeaving(request, -charge.leaving);
  PushUp(request, -charge.running, -charge.pending);
  return charge;
}

void Ledger::Recharge(Request& request, const Charge& charge) {
  PushUp(request, charge.running, charge.pending);
  request.waiting_since = charge.waiting_since;
  PushUpLeaving(request, charge.leaving);
  for (const Hold* const hold : request.holds) PushUpHeld(request, hold->count, hold->preempts());
}

void Ledger::AddRunnableDemand(ShapeGroup& group, int64_t allocations) {
  if (allocations == 0) return;
  Part& part = *group.part;
  part.runnable_demand.AddTimes(group.shape->amounts, part.kinds, allocations);
  if (group.limits.empty()) {
    if (!shares_stale_) shares_stale_ = DemandMovesShare(part);
    return;
  }
  // A backlog beyond what the quotas allow earns nothing, so it may come and go freely.
  const int64_t after = group.running + (group.viable ? group.pending : 0);
  if (std::min(after, after - allocations) < group.most_allowed) {
    shares_stale_ = true;
  } else {
    part.barred_demand.AddTimes(group.shape->amounts, part.kinds, allocations);
  }
}

void Ledger::NotePastUsage(Queue& queue) {
  AccruePastUsage(queue, now_, tree_);
  if (!std::exchange(queue.past_changed, true)) changed_pasts_.push_back(&queue);
}

void Ledger::ClearChangedPasts() {
  for (Queue* const queue : changed_pasts_) queue->past_changed = false;
  changed_pasts_.clear();
}

void Ledger::Forget(Queue& queue) {
  if (queue.reopened) std::erase(reopened_, &queue);
  if (queue.past_changed) std::erase(changed_pasts_, &queue);
}

void Ledger::Bar(ShapeGroup& group, Account& account) {
  if (group.barred_by != nullptr) return;
  group.barred_by = &account;
  group.barred_place = account.barred.size();
  account.barred.push_back(&group);
  RefreshGroup(group);
  RefreshPath(*group.part->queue);
}

void Ledger::Unbar(Account& account, const Queue* refreshed_anyway) {
  for (ShapeGroup* const group : account.barred) {
    group->barred_by = nullptr;
    RefreshGroup(*group);
    if (group->part->queue != refreshed_anyway) RefreshPath(*group->part->queue);
  }
  account.barred.clear();
}

void Ledger::RekeyApp(App& app) {
  if (app.waiting_asks.empty()) return;
  const OrderKey key = AppKey(app, tree_);
  if (KeyStillServes(app, key)) return;
  app.key = key;
  for (Ask* const ask : app.waiting_asks) RekeyAsk(*ask);
  moved_asks_ += std::ssize(app.waiting_asks);
}

void Ledger::RekeyQueue(Queue& queue) {
  if (queue.parent == nullptr) return;
  const double measure = WeightedMeasure(queue, tree_);
  for (const std::unique_ptr<Part>& part : queue.parts) {
    const WaitingSummary* const below = WaitingBelow(*part);
    if (below == nullptr) {
      part->parent->children.Remove(part->entry);
      continue;
    }
    const OrderKey own = QueueKey(queue, part->kinds, measure);
    part->own_ratio = own.ratio;
    const OrderKey key = OnBehalfOf(own, LowestChildRatio(*part));
    WaitingSummary summary = *below;
    summary.MarkUntried(queue.reopened);
    part->parent->children.Put(part->entry, key, summary);
  }
}

void Ledger::RefreshPath(Queue& leaf) {
  for (Queue* queue = &leaf; queue != nullptr; queue = queue->parent) RekeyQueue(*queue);
}

void Ledger::UpdateViability(ShapeGroup& group) {
  group.most_allowed = MostAllowed(group);
  if (group.barred_by != nullptr) Unbar(*group.barred_by, nullptr);
  const bool viable = IsViable(group);
  if (viable == group.viable) return;
  group.viable = viable;
  AddRunnableDemand(group, viable ? group.pending : -group.pending);
  RefreshGroup(group);
  RefreshPath(*group.part->queue);
}

void Ledger::UpdateViabilityBelow(const Queue& queue) {
  if (queue.parts.empty()) return;
  for (auto at = groups_.lower_bound({queue.id, 0, false, {}});
       at != groups_.end() && std::get<0>(at->first) == queue.id; ++at)
    UpdateViability(at->second);
  for (const Queue* const child : queue.children) UpdateViabilityBelow(*child);
}

void Ledger::ApplyNewBounds(const std::vector<Queue*>& queues) {
  for (Queue* const queue : queues) {
    UpdateViabilityBelow(*queue);
    Reopen(*queue);
    RefreshPath(*queue);
  }
}

void Ledger::MarkTried(ShapeGroup& group) {
  if (!std::exchange(group.untried, false)) return;
  RefreshGroup(group);
  RefreshPath(*group.part->queue);
}

void Ledger::Reopen(Queue& queue) {
  if (!std::exchange(queue.reopened, true)) reopened_.push_back(&queue);
}

void Ledger::CloseReopened() {
  for (Queue* const queue : reopened_) {
    queue->reopened = false;
    RefreshPath(*queue);
  }
  reopened_.clear();
}

}  // namespace fairshare
