// The part of the Ledger that makes and drops the index's parts, groups and asks, so that PushUp
// never has to allocate.
#include <algorithm>
#include <bit>

#include "scheduler/accounting/accounts.h"
#include "scheduler/accounting/ledger.h"
#include "scheduler/accounting/limits.h"

namespace fairshare {

void Ledger::Enter(App& app, Queue& leaf) {
  app.queue = &leaf;
  ++leaf.apps;
  OpenAccounts(app, last_id_);
  reopened_.reserve(std::bit_ceil(tree_.queues().size()));
  changed_pasts_.reserve(reopened_.capacity());
}

void Ledger::Attach(Request& request, Shape& shape, bool placeable) {
  App& app = *request.app;
  Ask& ask = app.asks[{shape.id, request.spec.driver}];
  if (ask.app == nullptr) {
    ask.app = &app;
    ask.group = &GroupFor(request, shape, placeable);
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

ShapeGroup& Ledger::GroupFor(const Request& request, Shape& shape, bool placeable) {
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
  group.placeable = placeable;
  group.viable = IsViable(group);
  group.most_allowed = MostAllowed(group);
  ++group.part->members;
  shape.groups[group.id] = &group;
  for (Account* const account : group.limits) {
    group.part->limited_groups[group.id] = account->limited[group.id] = &group;
    account->barred.reserve(std::bit_ceil(account->limited.size()));
  }
  for (Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    for (const Kind kind : shape.kinds)
      queue->largest_request[kind] = std::max(queue->largest_request[kind], shape.total[kind]);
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
  Shape* const shape = std::exchange(request.shape, nullptr);
  ShapeGroup& group = *std::exchange(request.group, nullptr);
  request.part = nullptr;
  request.leaf = nullptr;
  if (--std::exchange(request.ask, nullptr)->requests > 0) return nullptr;
  request.app->asks.erase({shape->id, request.spec.driver});
  if (--group.asks == 0) DropGroup(group);
  return shape->groups.empty() ? shape : nullptr;
}

std::vector<Shape*> Ledger::Leave(App& app) {
  std::vector<Shape*> unused;
  for (const std::unique_ptr<Request>& request : app.requests) {
    if (Shape* const shape = Detach(*request)) unused.push_back(shape);
  }
  if (app.under_max_apps) {
    for (Account* const account : app.accounts) Unbar(*account, nullptr);
    shares_stale_ = true;
  }
  CloseAccounts(app);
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
