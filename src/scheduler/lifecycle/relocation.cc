#include "scheduler/lifecycle/relocation.h"

#include "base/status.h"
#include "scheduler/contention/claims.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/limits/bars.h"
#include "scheduler/limits/request_rules.h"
#include "scheduler/placement/occupancy.h"
#include "scheduler/tree/accounts.h"
#include "scheduler/tree/routing.h"

namespace fairshare {
namespace {

absl::Status CheckRoom(const KindTable& kinds, const Quantities& moving, const Quantities& held,
                       const Quota& quota, const std::string& what) {
  for (const Kind kind : moving.Kinds() & quota.kinds) {
    if (held[kind] + moving[kind] <= quota.max[kind]) continue;
    return WrongState("the app holds ", kinds.Text(kind, moving[kind]), " ", kinds.name(kind),
                      ", but ", what, " has room for only ",
                      kinds.Text(kind, std::max<int64_t>(0, quota.max[kind] - held[kind])));
  }
  return absl::OkStatus();
}

absl::Status CheckAccountsOnArrival(const State& state, const App& app, const Queue& queue) {
  static const Account kEmpty;
  for (const AccountKey& key : AccountKeysOf(app, queue)) {
    const Quota* const quota = QuotaFor(queue, key);
    if (quota == nullptr) continue;
    const auto found = queue.accounts.find(key);
    const Account& account = found == queue.accounts.end() ? kEmpty : found->second;
    const std::string what =
        absl::StrCat("the limit in ", queue.path, " (", state.tree.Source(quota->line), ")");
    if (app.facts.started && quota->max_apps && account.started_apps >= *quota->max_apps)
      return WrongState(what, " has no room for another app");
    Quantities moving;
    int64_t allocations = account.totals.running();
    for (const auto& request : app.requests) {
      if (key.first == Holder::kDrivers && !request->spec.driver) continue;
      moving.AddTimes(request->shape->amounts, request->shape->kinds, request->running);
      allocations += request->running;
    }
    if (!IsExemptAsOnlyDriver(key.first, allocations - 1))
      RETURN_IF_ERROR(CheckRoom(state.kinds, moving, account.totals.usage(), *quota, what));
  }
  return absl::OkStatus();
}

absl::Status CheckArrival(const State& state, const App& app, const Queue& leaf) {
  RETURN_IF_ERROR(CheckPriority(leaf, app.facts.settings.priority));
  for (const auto& request : app.requests) {
    if (request->running == 0 && request->pending == 0) continue;
    RETURN_IF_ERROR(CheckSize(leaf, request->shape->amounts, state.kinds));
    RETURN_IF_ERROR(CheckTimeLimit(leaf, request->spec));
  }
  // From the common ancestor up, nothing changes.
  for (const Queue* queue = &leaf; !IsWithin(*app.queue, *queue); queue = queue->parent) {
    RETURN_IF_ERROR(CheckRoom(state.kinds, app.totals.usage(), queue->totals.usage(),
                              {.kinds = queue->max_kinds, .max = queue->max},
                              "the max of " + queue->path));
    RETURN_IF_ERROR(CheckAccountsOnArrival(state, app, *queue));
  }
  return absl::OkStatus();
}

}  // namespace

void EnterQueue(State& state, App& app, Queue& leaf) {
  state.ledger.Enter(app, leaf);
  const bool created = leaf.origin == QueueOrigin::kCreated;
  if (app.facts.queue == leaf.path && app.facts.in_created_queue == created) return;
  app.facts.queue = leaf.path;
  app.facts.in_created_queue = created;
  state.changes.NoteFacts(app);
}

void Relocation::TakeOut(App& app) {
  Taken& taken = taken_.emplace_back(Taken{.app = &app, .allocations = AllocationsOf(app)});
  for (const Allocation* const allocation : taken.allocations)
    state_.ledger.ChargeVolumes(*allocation, -1);
  for (const std::unique_ptr<Request>& request : app.requests) {
    taken.requests.push_back(
        {request->shape, request->running, request->leaving, request->waiting_since});
    for (const Claim* const claim : request->claims)
      state_.ledger.PushUpClaimed(*request, -claim->count, claim->seizes());
    Ledger::PushUpLeaving(*request, -request->leaving);
    state_.ledger.PushUp(*request, -request->running, -request->pending);
  }
  // Every shape is about to be used again.
  state_.ledger.Leave(app);
  state_.tree.NoteAppLeft(*std::exchange(app.queue, nullptr));
}

void Relocation::PutAllBack(absl::FunctionRef<Queue&(const App&)> leaf_for) {
  std::map<NodeId, Node*> reserving;
  for (const Taken& taken : std::exchange(taken_, {})) {
    EnterQueue(state_, *taken.app, leaf_for(*taken.app));
    for (const std::unique_ptr<Request>& request : taken.app->requests) {
      const Standing& before = taken.requests[request->ordinal];
      state_.ledger.Attach(*request, *before.shape);
      Recount(state_, *request, before.running);
      request->waiting_since = before.waiting_since;
      Ledger::PushUpLeaving(*request, before.leaving);
      for (const Claim* const claim : request->claims)
        state_.ledger.PushUpClaimed(*request, claim->count, claim->seizes());
    }
    for (const Allocation* const allocation : taken.allocations) {
      state_.ledger.ChargeVolumes(*allocation, 1);
      if (allocation->node->reserves) reserving[allocation->node->id()] = allocation->node;
    }
  }
  for (const auto& [id, node] : reserving) {
    RecountTaken(*node);
    StirClaimsOn(state_, *node, state_.now);
    state_.placer.NoteRoom(*node);
  }
}

void Relocate(State& state, App& app, Queue& leaf) {
  Relocation relocation(state);
  relocation.TakeOut(app);
  relocation.PutAllBack([&](const App& /*only*/) -> Queue& { return leaf; });
}

absl::StatusOr<const App*> MoveApp(State& state, AppId id, const std::string& queue,
                                   bool ignores_access_lists) {
  ASSIGN_OR_RETURN(App* const app, state.apps.Require(id));
  if (!app->live()) return WrongState("app ", Number(id), " has ended");
  if (queue.empty()) return Invalid("name the queue to move to");
  ASSIGN_OR_RETURN(Queue* const leaf, state.tree.Require(queue));
  if (leaf == app->queue) return app;
  RETURN_IF_ERROR(CheckUsable(*leaf, app->facts.settings, ignores_access_lists));
  const AppSettings& settings = app->facts.settings;
  if (!ignores_access_lists && !Administers(*leaf, settings.user, settings.groups)) {
    ASSIGN_OR_RETURN(const Queue* const routed,
                     Route(state.tree, {.settings = settings, .queue = leaf->path}));
    if (routed != leaf)
      return absl::PermissionDeniedError(absl::StrCat("the routing rules send this user's apps to ",
                                                      routed->path, ", not to ", leaf->path));
  }
  RETURN_IF_ERROR(CheckArrival(state, *app, *leaf));
  DropClaimsOf(state, *app);
  Relocate(state, *app, *leaf);
  return app;
}

}  // namespace fairshare
