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
  return HasLessRoomThan(queue, queue.max, kinds & queue.max_kinds, queue.largest_request);
}

// A group that the usage alone bars is in `barred` instead.
bool HoldsMayBar(const Account& account) {
  return !account.holds.empty() &&
         HasLessRoomThan(account, account.quota->max, account.quota->kinds,
                         account.queue->largest_request);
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
    if (running < 0 && HoldsMayBar(*account)) Reopen(*account->queue);
    account->totals.Add(shape.amounts, shape.kinds, running, pending);
    if (running < 0 && !account->barred.empty()) Unbar(*account, app.contender);
  }

  if (!waited && request.pending > 0) {
    request.waiting_since = now_;
    StartWaiting(request);
  }
  if (charge_refused_ && running < 0) [[unlikely]] {
    charge_refused_ = false;
    Reopen(tree_.root());
  }
  if (waited && request.pending == 0) StopWaiting(request);
  RekeyApp(app);
  if (waited != (request.pending > 0) && !request.ask->waiting.empty()) {
    RekeyAsk(*request.ask);
    RefreshGroup(group);
  }

  ++changes_;
  const double missed = static_cast<double>(running) * since_settled_;
  for (Contender* at = app.contender; at != nullptr; at = at->parent) {
    if (running < 0 && !at->max_kinds.empty() && MaxMayBar(*at->queue, shape.kinds))
      Reopen(*at->queue);
    if (running != 0 && at->has_history) NotePastUsage(*at->queue);
    at->totals.Add(shape.amounts, shape.kinds, running, pending);
    for (const Kind kind : shape.kinds)
      at->unsettled[kind] -= static_cast<double>(shape.amounts[kind]) * missed;
    Rekey(*at);
  }
}

void Ledger::PushUpHeld(Hold& hold, int64_t before, int64_t after) {
  Request& request = *hold.request;
  const Shape& shape = *request.shape;
  if (after < before) ReopenCaps(request);
  const auto list = [&](std::vector<Hold*>& holds) {
    if (before == 0) holds.push_back(&hold);
    if (after == 0) std::erase(holds, &hold);
  };
  request.held += after - before;
  for (Contender* at = request.contender; at != nullptr; at = at->parent) {
    list(at->holds);
    at->held.AddTimes(shape.amounts, shape.kinds, after - before);
    if (hold.preempts()) at->preempting.AddTimes(shape.amounts, shape.kinds, after - before);
  }
  for (Account* const account : request.group->limits) {
    list(account->holds);
    account->held.AddTimes(shape.amounts, shape.kinds, after - before);
  }
}

void Ledger::ReopenCaps(const Request& request) {
  const size_t before = reopened_.size();
  for (Queue* queue = request.leaf; queue != nullptr; queue = queue->parent) {
    if (MaxMayBar(*queue, request.shape->kinds)) Reopen(*queue);
  }
  for (const Account* const account : request.group->limits) {
    if (HoldsMayBar(*account)) Reopen(*account->queue);
  }
  if (reopened_.size() > before) RefreshPath(*request.leaf);
}

void Ledger::PushUpLeaving(Request& request, int64_t allocations) {
  request.leaving += allocations;
  for (Contender* at = request.contender; at != nullptr; at = at->parent)
    at->leaving.AddTimes(request.shape->amounts, request.shape->kinds, allocations);
}

Ledger::Charge Ledger::Uncharge(Request& request) {
  const Charge charge{request.running, request.pending, request.leaving, request.waiting_since};
  for (Hold* const hold : request.holds) PushUpHeld(*hold, hold->count, 0);
  PushUpLeaving(request, -charge.leaving);
  PushUp(request, -charge.running, -charge.pending);
  return charge;
}

void Ledger::Recharge(Request& request, const Charge& charge) {
  PushUp(request, charge.running, charge.pending);
  request.waiting_since = charge.waiting_since;
  PushUpLeaving(request, charge.leaving);
  for (Hold* const hold : request.holds) PushUpHeld(*hold, 0, hold->count);
}

void Ledger::AddRunnableDemand(ShapeGroup& group, int64_t allocations) {
  if (allocations == 0) return;
  Demand& demand = *group.demand;
  demand.runnable.AddTimes(group.shape->amounts, demand.kinds, allocations);
  if (group.limits.empty()) {
    if (!shares_stale_) shares_stale_ = DemandMovesShare(demand);
    return;
  }
  // A backlog beyond what the quotas allow earns nothing, so it may come and go freely.
  const int64_t after = group.running + (group.viable ? group.pending : 0);
  if (std::min(after, after - allocations) < group.most_allowed) {
    shares_stale_ = true;
  } else {
    demand.barred.AddTimes(group.shape->amounts, demand.kinds, allocations);
  }
}

void Ledger::NotePastUsage(Queue& queue) {
  AccruePastUsage(queue, now_, tree_);
  if (!std::exchange(queue.past_changed, true)) changed_pasts_.push_back(&queue);
}

void Ledger::ClearChanges() {
  changed_lags_.clear();
  for (Queue* const queue : changed_pasts_) queue->past_changed = false;
  changed_pasts_.clear();
}

void Ledger::Forget(Queue& queue) {
  if (std::exchange(queue.reopened, false)) std::erase(reopened_, &queue);
  if (std::exchange(queue.past_changed, false)) std::erase(changed_pasts_, &queue);
  for (auto& [name, user] : queue.users) {
    maybe_idle_users_.erase(user.id);
    Lags::Close(user);
  }
  queue.users.clear();
  Lags::Close(queue);
}

void Ledger::Bar(ShapeGroup& group, Account& account) {
  if (group.barred_by != nullptr) return;
  group.barred_by = &account;
  group.barred_place = account.barred.size();
  account.barred.push_back(&group);
  RefreshGroup(group);
  RefreshPath(*group.part->owner);
}

void Ledger::Unbar(Account& account, const Contender* refreshed_anyway) {
  for (ShapeGroup* const group : account.barred) {
    group->barred_by = nullptr;
    RefreshGroup(*group);
    if (group->part->owner != refreshed_anyway) RefreshPath(*group->part->owner);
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

void Ledger::Rekey(Contender& contender) {
  if (contender.parent == nullptr) return;
  const double measure = WeightedMeasure(contender, tree_);
  for (const std::unique_ptr<Part>& part : contender.parts) {
    const WaitingSummary* const below = WaitingBelow(*part);
    if (below == nullptr) {
      part->parent->children.Remove(part->entry);
      continue;
    }
    const auto ratios = RatiosOf(*part->owner, part->kinds);
    std::tie(part->least_ratio, part->own_ratio) = ratios;
    const OrderKey key =
        KeyOf(*part, StandingOf(*part, ratios, LowestChildStanding(*part)), measure);
    WaitingSummary summary = *below;
    summary.MarkUntried(contender.reopened);
    part->parent->children.Put(part->entry, key, summary);
  }
}

void Ledger::RefreshPath(Contender& from) {
  for (Contender* at = &from; at != nullptr; at = at->parent) Rekey(*at);
}

void Ledger::UpdateViability(ShapeGroup& group) {
  group.most_allowed = MostAllowed(group);
  if (group.barred_by != nullptr) Unbar(*group.barred_by, nullptr);
  const bool viable = IsViable(group);
  if (viable == group.viable) return;
  group.viable = viable;
  AddRunnableDemand(group, viable ? group.pending : -group.pending);
  RefreshGroup(group);
  RefreshPath(*group.part->owner);
}

void Ledger::UpdateViabilityBelow(const Queue& queue) {
  if (queue.parts.empty()) return;
  for (auto at = groups_.lower_bound({queue.id, 0, 0, {}, false, {}});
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
  RefreshPath(*group.part->owner);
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
