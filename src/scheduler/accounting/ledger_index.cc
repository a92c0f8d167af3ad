// The part of the Ledger that makes and drops the index's parts, groups and asks, so that PushUp
// never has to allocate.
#include <algorithm>
#include <bit>

#include "scheduler/accounting/accounts.h"
#include "scheduler/accounting/ledger.h"
#include "scheduler/accounting/limits.h"

namespace fairshare {

namespace {

absl::Duration StayOf(const Request& request) {
  const absl::Duration limit = request.spec.time_limit.value_or(absl::InfiniteDuration());
  return request.spec.command == nullptr ? limit
                                         : limit + request.app->queue->settings.contention.grace;
}

}  // namespace

void Ledger::Enter(App& app, Queue& leaf) {
  app.queue = &leaf;
  ++leaf.apps;
  app.contender = &leaf;
  if (!leaf.has_apps) {
    const AppSettings& settings = app.facts.settings;
    // No user has an empty name.
    const auto [at, is_new] = leaf.users.try_emplace(settings.promoted ? "" : settings.user);
    Contender& user = at->second;
    if (is_new) {
      user.parent = user.queue = &leaf;
      user.user = &at->first;
      user.promoted = settings.promoted;
      user.id = user.age = ++last_id_;
    }
    ++user.apps;
    app.contender = &user;
  }
  OpenAccounts(app, last_id_);
  reopened_.reserve(std::bit_ceil(tree_.queues().size()));
  changed_pasts_.reserve(reopened_.capacity());
}

void Ledger::Attach(Request& request, Shape& shape, bool placeable) {
  App& app = *request.app;
  Ask& ask = app.asks[{shape.id, StayOf(request), request.spec.driver}];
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
  request.contender = app.contender;
  request.leaf = app.queue;
}

Ledger::GroupKey Ledger::KeyOfGroup(const Contender& contender, const ShapeGroup& group) {
  GroupKey key{contender.queue->id, contender.id, group.shape->id, group.stay, group.unstarted, {}};
  for (const Account* const account : group.limits) std::get<5>(key).push_back(account->id);
  return key;
}

ShapeGroup& Ledger::GroupFor(const Request& request, Shape& shape, bool placeable) {
  const App& app = *request.app;
  Queue& leaf = *app.queue;
  ShapeGroup wanted{.shape = &shape,
                    .stay = StayOf(request),
                    .unstarted = app.under_max_apps && !app.counts_as_started};
  for (Account* const account : app.accounts) {
    const Quota* const quota = account->quota;
    if (quota == nullptr || !IsChargedTo(request, *account)) continue;
    if (!(quota->kinds & shape.kinds).empty() ||
        (!shape.volumes.empty() && quota->kinds.Has(kDisk)) ||
        (shape.kinds.Has(kGpu) && !(quota->kinds & kinds_.models()).empty()) ||
        (wanted.unstarted && quota->max_apps))
      wanted.limits.push_back(account);
  }
  ShapeGroup& group = groups_[KeyOfGroup(*app.contender, wanted)];
  if (group.shape != nullptr) return group;
  group.id = ++last_id_;
  group.shape = &shape;
  group.unstarted = wanted.unstarted;
  group.limits = wanted.limits;
  group.stay = wanted.stay;
  group.leaf = &leaf;
  group.part = &PartFor(*app.contender, shape.kinds);
  group.demand = &group.part->demands[shape.pool->id];
  if (group.demand->groups++ == 0) {
    group.demand->kinds = shape.kinds;
    group.demand->pool = shape.pool;
    ++demands_;
    if (!shape.pool->selector.empty()) ++demands_with_selector_;
    newest_pool_ = std::max(newest_pool_, shape.pool->id);
  }
  group.placeable = placeable;
  group.viable = IsViable(group);
  group.most_allowed = MostAllowed(group);
  ++group.part->members;
  shape.groups[group.id] = &group;
  for (Account* const account : group.limits) {
    group.demand->limited_groups[group.id] = account->limited[group.id] = &group;
    account->barred.reserve(std::bit_ceil(account->limited.size()));
  }
  for (Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    for (const Kind kind : shape.kinds)
      queue->largest_request[kind] = std::max(queue->largest_request[kind], shape.total[kind]);
  }
  return group;
}

Part& Ledger::PartFor(Contender& owner, KindSet kinds) {
  auto* const place = std::ranges::lower_bound(owner.parts, kinds, {},
                                               [](const auto& part) { return part->kinds; });
  if (place != owner.parts.end() && (*place)->kinds == kinds) return **place;
  Part& part = **owner.parts.insert(place, std::make_unique<Part>());
  part.owner = &owner;
  part.kinds = kinds;
  part.main_kind = *kinds;
  lags_.Open(owner);
  WeighLag(owner);
  if (owner.parent != nullptr) {
    part.parent = &PartFor(*owner.parent, kinds);
    ++part.parent->members;
  }
  if (owner.has_apps) ++kind_sets_[kinds];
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
  group.demand->limited_groups.erase(group.id);
  if (--group.demand->groups == 0) {
    --demands_;
    if (!group.shape->pool->selector.empty()) --demands_with_selector_;
    part.demands.erase(group.shape->pool->id);
    shares_stale_ = true;
  }
  groups_.erase(KeyOfGroup(*part.owner, group));
  DropMember(part);
}

Shape* Ledger::Detach(Request& request) {
  Shape* const shape = std::exchange(request.shape, nullptr);
  ShapeGroup& group = *std::exchange(request.group, nullptr);
  request.part = nullptr;
  request.contender = request.leaf = nullptr;
  if (--std::exchange(request.ask, nullptr)->requests > 0) return nullptr;
  request.app->asks.erase({shape->id, group.stay, request.spec.driver});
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
  Contender& contender = *std::exchange(app.contender, nullptr);
  if (contender.is_user() && --contender.apps == 0) maybe_idle_users_[contender.id] = &contender;
  return unused;
}

void Ledger::DropMember(Part& part) {
  if (--part.members > 0) return;
  Contender& owner = *part.owner;
  if (owner.has_apps && --kind_sets_[part.kinds] == 0) kind_sets_.erase(part.kinds);
  if (part.parent != nullptr) DropMember(*part.parent);
  owner.parts.erase(std::ranges::find(owner.parts, &part, &std::unique_ptr<Part>::get));
  if (owner.parts.empty() && !owner.is_user()) owner.queue->largest_request = {};
}

}  // namespace fairshare
