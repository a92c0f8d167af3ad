// The command that moves an app to another queue.
#include <algorithm>

#include "base/status.h"
#include "scheduler/accounting/accounts.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/accounting/request_rules.h"
#include "scheduler/commands/app_commands.h"
#include "scheduler/tables/routing.h"

namespace fairshare {
namespace {

absl::Status CheckRoom(const KindTable& kinds, const Quantities& moving, const Quantities& held,
                       const Quota& quota, const std::string& what) {
  const std::optional<Kind> kind =
      KindAbove(quota.max, moving.Kinds() & quota.kinds, held + moving);
  if (!kind) return absl::OkStatus();
  return WrongState("the app holds ", kinds.Text(*kind, moving[*kind]), " ", kinds.name(*kind),
                    ", but ", what, " has room for only ",
                    kinds.Text(*kind, std::max<int64_t>(0, quota.max[*kind] - held[*kind])));
}

absl::Status CheckAccountsOnArrival(const Tables& tables, const App& app, const Queue& queue) {
  static const Account kEmpty;
  for (const AccountKey& key : AccountKeysOf(app, queue)) {
    const Quota* const quota = QuotaFor(queue, key);
    if (quota == nullptr) continue;
    const auto found = queue.accounts.find(key);
    const Account& account = found == queue.accounts.end() ? kEmpty : found->second;
    const std::string what =
        absl::StrCat("the limit in ", queue.path, " (", tables.tree.Source(quota->line), ")");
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
      RETURN_IF_ERROR(CheckRoom(tables.kinds, moving, account.totals.usage(), *quota, what));
  }
  return absl::OkStatus();
}

absl::Status CheckArrival(const Tables& tables, const App& app, const Queue& leaf) {
  RETURN_IF_ERROR(CheckPriority(leaf, app.facts.settings.priority));
  for (const auto& request : app.requests) {
    if (request->running == 0 && request->pending == 0) continue;
    RETURN_IF_ERROR(CheckSize(leaf, request->shape->amounts, tables.kinds));
    RETURN_IF_ERROR(CheckTimeLimit(leaf, request->spec));
  }
  // From the common ancestor up, nothing changes.
  for (const Queue* queue = &leaf; !IsWithin(*app.queue, *queue); queue = queue->parent) {
    RETURN_IF_ERROR(CheckRoom(tables.kinds, app.totals.usage(), queue->totals.usage(),
                              {.kinds = queue->max_kinds, .max = queue->max},
                              "the max of " + queue->path));
    RETURN_IF_ERROR(CheckAccountsOnArrival(tables, app, *queue));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<const App*> AppCommands::Move(AppId id, const std::string& queue,
                                             bool ignores_access_lists) {
  ASSIGN_OR_RETURN(App* const app, tables_.apps.Require(id));
  if (!app->live()) return WrongState("app ", Number(id), " has ended");
  if (queue.empty()) return Invalid("name the queue to move to");
  ASSIGN_OR_RETURN(Queue* const leaf, tables_.tree.Require(queue));
  if (leaf == app->queue) return app;
  RETURN_IF_ERROR(CheckUsable(*leaf, app->facts.settings, ignores_access_lists));
  const AppSettings& settings = app->facts.settings;
  if (!ignores_access_lists && !Administers(*leaf, settings.user, settings.groups)) {
    ASSIGN_OR_RETURN(const Queue* const routed,
                     Route(tables_.tree, {.settings = settings, .queue = leaf->path}));
    if (routed != leaf)
      return absl::PermissionDeniedError(absl::StrCat("the routing rules send this user's apps to ",
                                                      routed->path, ", not to ", leaf->path));
  }
  RETURN_IF_ERROR(CheckArrival(tables_, *app, *leaf));
  holds_.DropAllOf(*app);
  // Another queue has other admins.
  app->facts.settings.promoted = false;
  for (Allocation* const allocation : AllocationsOf(*app)) {
    tables_.changes.stints.push_back(
        {allocation, app->facts.queue, allocation->facts.billed_from()});
    allocation->facts.terms.Write().moved = tables_.now;
  }
  relocator_.Move(*app, *leaf);
  return app;
}

}  // namespace fairshare
