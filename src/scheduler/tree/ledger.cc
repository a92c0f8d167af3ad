#include "scheduler/tree/ledger.h"

#include <algorithm>
#include <functional>

#include "scheduler/limits/bars.h"
#include "scheduler/shares/staleness.h"
#include "scheduler/tree/accounts.h"
#include "scheduler/tree/entries.h"
#include "scheduler/tree/history.h"
#include "scheduler/tree/keys.h"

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

void RefreshAsk(Ask& ask) {
  OrderKey key = ask.app->key;
  key.request = ask.waiting.back()->ordinal;
  ask.group->waiting.Put(ask, key);
  RefreshGroup(*ask.group);
}

bool MaxMayBar(const Queue& queue, KindSet kinds) {
  for (const Kind kind : kinds& queue.max_kinds) {
    const int64_t taken = queue.totals.usage()[kind] + queue.claimed[kind];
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
  if (waited != (request.pending > 0) && !request.ask->waiting.empty()) RefreshAsk(*request.ask);

  for (Queue* queue = app.queue; queue != nullptr; queue = queue->parent) {
    if (running < 0 && MaxMayBar(*queue, shape.kinds)) Reopen(*queue);
    if (running != 0 && HasHistory(*queue)) NotePastUsage(*queue);
    queue->totals.Add(shape.amounts, shape.kinds, running, pending);
    RekeyQueue(*queue);
  }
}

void Ledger::PushUpClaimed(Request& request, int64_t allocations, bool seizes) {
  const Shape& shape = *request.shape;
  request.claimed += allocations;
  bool lets_go = false;
  for (Queue* queue = request.leaf; queue != nullptr; queue = queue->parent) {
    if (allocations < 0 && MaxMayBar(*queue, shape.kinds)) {
      Reopen(*queue);
      lets_go = true;
    }
    queue->claimed.AddTimes(shape.amounts, shape.kinds, allocations);
    if (seizes) queue->seized.AddTimes(shape.amounts, shape.kinds, allocations);
  }
  if (lets_go) RefreshPath(*request.leaf);
}

void Ledger::PushUpLeaving(Request& request, int64_t allocations) {
  request.leaving += allocations;
  for (Queue* queue = request.leaf; queue != nullptr; queue = queue->parent)
    queue->leaving.AddTimes(request.shape->amounts, request.shape->kinds, allocations);
}

void Ledger::ChargeVolumes(const Allocation& allocation, int64_t holders) {
  const Request& request = *allocation.request;
  if (request.shape->volumes.empty() || allocation.facts.heavy.get() == nullptr) return;
  const auto charge = [&](Totals& totals) {
    for (const auto& [name, volume] : allocation.facts.heavy.get()->volumes) {
      const auto held = volume_holders_.try_emplace({&totals, allocation.node, name}).first;
      const bool is_first = held->second == 0;
      held->second += holders;
      if (is_first || held->second == 0) totals.AddVolume(volume.bytes * holders);
      if (held->second == 0) volume_holders_.erase(held);
    }
  };
  App& app = *request.app;
  charge(app.totals);
  for (Account* const account : app.accounts) {
    if (!IsChargedTo(request, *account)) continue;
    charge(account->totals);
    if (holders < 0) Unbar(*account, nullptr);
  }
  RekeyApp(app);
  for (Queue* queue = app.queue; queue != nullptr; queue = queue->parent) {
    if (holders < 0 && queue->max_kinds.Has(kDisk)) Reopen(*queue);
    if (HasHistory(*queue)) NotePastUsage(*queue);
    charge(queue->totals);
    RekeyQueue(*queue);
  }
}

bool Ledger::AllowsVolumes(const ShapeGroup& group, absl::Span<const Site> sites) {
  const Shape& shape = *group.shape;
  const auto passes = [&](const Totals& totals, KindSet bounded, const Quantities& max) {
    if (!bounded.Has(kDisk)) return false;
    int64_t more = 0;
    for (const Site& site : sites) {
      for (const std::string& name : shape.volumes) {
        if (!volume_holders_.contains({&totals, site.node, name}))
          more += site.node->capacity.heavy()->volumes.at(name).bytes;
      }
    }
    return more > 0 && totals.usage()[kDisk] + shape.total[kDisk] + more > max[kDisk];
  };
  bool refused = std::ranges::any_of(group.limits, [&](const Account* account) {
    return account->holder != Holder::kDrivers &&
           passes(account->totals, account->quota->kinds, account->quota->max);
  });
  for (const Queue* queue = group.part->queue; queue != nullptr; queue = queue->parent)
    refused = refused || passes(queue->totals, queue->max_kinds, queue->max);
  volume_refused_ |= refused;
  return !refused;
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
  for (Ask* const ask : app.waiting_asks) RefreshAsk(*ask);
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
    OrderKey key = QueueKey(queue, part->kinds, measure);
    part->own_ratio = key.ratio;
    key.ratio = std::min(key.ratio, LowestChildRatio(*part));
    if (queue.reopened) [[unlikely]] {
      WaitingSummary untried = *below;
      untried.MarkUntried(true);
      part->parent->children.Put(part->entry, key, untried);
    } else {
      part->parent->children.Put(part->entry, key, *below);
    }
  }
}

void Ledger::RefreshPath(Queue& leaf) {
  for (Queue* queue = &leaf; queue != nullptr; queue = queue->parent) RekeyQueue(*queue);
}

void Ledger::ReviewViability(ShapeGroup& group) {
  group.most_allowed = MostAllowed(group);
  if (group.barred_by != nullptr) Unbar(*group.barred_by, nullptr);
  const bool viable = IsViable(group);
  if (viable == group.viable) return;
  group.viable = viable;
  AddRunnableDemand(group, viable ? group.pending : -group.pending);
  RefreshGroup(group);
  RefreshPath(*group.part->queue);
}

void Ledger::ReviewMaxes(const std::vector<Queue*>& queues) {
  for (Queue* const queue : queues) {
    std::vector<const Queue*> below = {queue};
    while (!below.empty()) {
      const Queue& next = *below.back();
      below.pop_back();
      if (next.parts.empty()) continue;
      below.insert(below.end(), next.children.begin(), next.children.end());
      for (auto at = groups_.lower_bound({next.id, 0, false, {}});
           at != groups_.end() && std::get<0>(at->first) == next.id; ++at) {
        ReviewViability(at->second);
      }
    }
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

void Ledger::Enter(App& app, Queue& leaf) {
  app.queue = &leaf;
  ++leaf.apps;
  OpenAccounts(app, last_id_);
  reopened_.reserve(std::bit_ceil(tree_.queues().size()));
  changed_pasts_.reserve(reopened_.capacity());
}

void Ledger::Attach(Request& request, Shape& shape) {
  App& app = *request.app;
  Ask& ask = app.asks[{shape.id, request.spec.driver}];
  if (ask.app == nullptr) {
    ask.app = &app;
    ask.group = &GroupFor(request, shape);
    ask.group->waiting.Reserve(++ask.group->asks);
    app.waiting_asks.reserve(std::bit_ceil(app.asks.size()));
  }
  ask.waiting.reserve(std::bit_ceil(++ask.requests));
  request.ask = &ask;
  request.group = ask.group;
  request.shape = &shape;
  request.part = ask.group->part;
  request.leaf = app.queue;
}

Ledger::GroupKey Ledger::KeyOf(const Queue& leaf, const ShapeGroup& group) {
  GroupKey key{leaf.id, group.shape->id, group.unstarted, {}};
  for (const Account* const account : group.limits) std::get<3>(key).push_back(account->id);
  return key;
}

ShapeGroup& Ledger::GroupFor(const Request& request, Shape& shape) {
  const App& app = *request.app;
  Queue& leaf = *app.queue;
  ShapeGroup wanted{.shape = &shape, .unstarted = app.under_max_apps && !app.counts_as_started};
  for (Account* const account : app.accounts) {
    const Quota* const quota = account->quota;
    if (quota == nullptr || !IsChargedTo(request, *account)) continue;
    if (!(quota->kinds & shape.kinds).empty() ||
        (!shape.volumes.empty() && quota->kinds.Has(kDisk)) ||
        (wanted.unstarted && quota->max_apps))
      wanted.limits.push_back(account);
  }
  ShapeGroup& group = groups_[KeyOf(leaf, wanted)];
  if (group.shape != nullptr) return group;
  group.id = ++last_id_;
  group.shape = &shape;
  group.unstarted = wanted.unstarted;
  group.limits = wanted.limits;
  group.part = &PartFor(leaf, shape.kinds);
  group.viable = IsViable(group);
  group.most_allowed = MostAllowed(group);
  ++group.part->members;
  shape.groups[group.id] = &group;
  for (Account* const account : group.limits) {
    group.part->limited_groups[group.id] = account->limited[group.id] = &group;
    account->barred.reserve(std::bit_ceil(account->limited.size()));
  }
  for (Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    for (const Kind kind : shape.kinds) {
      queue->largest_request[kind] = std::max(queue->largest_request[kind], shape.total[kind]);
    }
  }
  return group;
}

Part& Ledger::PartFor(Queue& queue, KindSet kinds) {
  auto* const place = std::ranges::lower_bound(queue.parts, kinds, {},
                                               [](const auto& part) { return part->kinds; });
  if (place != queue.parts.end() && (*place)->kinds == kinds) return **place;
  Part& part = **queue.parts.insert(place, std::make_unique<Part>());
  part.queue = &queue;
  part.kinds = kinds;
  if (queue.parent != nullptr) {
    part.parent = &PartFor(*queue.parent, kinds);
    ++part.parent->members;
  }
  if (queue.is_leaf()) {
    ++kind_sets_[kinds];
    ++leaf_parts_;
  }
  return part;
}

void Ledger::DropGroup(ShapeGroup& group) {
  if (group.barred_by != nullptr) {
    std::vector<ShapeGroup*>& barred = group.barred_by->barred;
    barred[group.barred_place] = barred.back();
    barred.back()->barred_place = group.barred_place;
    barred.pop_back();
  }
  for (Account* const account : group.limits) account->limited.erase(group.id);
  group.shape->groups.erase(group.id);
  Part& part = *group.part;
  part.limited_groups.erase(group.id);
  groups_.erase(KeyOf(*part.queue, group));
  DropMember(part);
}

Shape* Ledger::Detach(Request& request) {
  if (--request.ask->requests > 0) return nullptr;
  request.app->asks.erase({request.shape->id, request.spec.driver});
  if (--request.group->asks == 0) DropGroup(*request.group);
  return request.shape->groups.empty() ? request.shape : nullptr;
}

std::vector<Shape*> Ledger::Leave(App& app) {
  std::vector<Shape*> unused;
  for (const auto& [key, ask] : app.asks) {
    if (--ask.group->asks > 0) continue;
    Shape& shape = *ask.group->shape;
    DropGroup(*ask.group);
    if (shape.groups.empty()) unused.push_back(&shape);
  }
  app.asks.clear();
  if (app.under_max_apps) {
    for (Account* const account : app.accounts) Unbar(*account, nullptr);
    shares_stale_ = true;
  }
  CloseAccounts(app);
  for (const std::unique_ptr<Request>& request : app.requests) {
    request->ask = nullptr;
    request->group = nullptr;
    request->shape = nullptr;
    request->part = nullptr;
    request->leaf = nullptr;
  }
  return unused;
}

void Ledger::DropMember(Part& part) {
  if (--part.members > 0) return;
  Queue& queue = *part.queue;
  if (queue.is_leaf()) {
    if (--kind_sets_[part.kinds] == 0) kind_sets_.erase(part.kinds);
    --leaf_parts_;
    shares_stale_ = true;
  }
  if (part.parent != nullptr) DropMember(*part.parent);
  queue.parts.erase(std::ranges::find(queue.parts, &part, &std::unique_ptr<Part>::get));
  if (queue.parts.empty()) queue.largest_request = {};
}

}  // namespace fairshare
