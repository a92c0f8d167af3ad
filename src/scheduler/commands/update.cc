// The command that changes a live app.
#include <algorithm>

#include "base/status.h"
#include "scheduler/accounting/request_rules.h"
#include "scheduler/commands/app_commands.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/defaults.h"
#include "scheduler/commands/leases.h"
#include "scheduler/commands/request_checks.h"
#include "scheduler/commands/user_checks.h"
#include "scheduler/tables/indexes.h"
#include "scheduler/tables/routing.h"

namespace fairshare {

namespace {

absl::Status CheckReleases(const Tables& tables, const App& app,
                           const std::vector<AllocationId>& ids) {
  for (const AllocationId id : ids) {
    const Allocation* const allocation = tables.allocations.Find(id);
    // One that has been forgotten ended long ago, and releasing it again must still succeed.
    const bool was_granted = id != AllocationId{} && id <= tables.allocations.last_id();
    if (allocation == nullptr ? !was_granted : allocation->facts.app != app.id())
      return NotFound("app ", Number(app.id()), " has no allocation ", Number(id));
  }
  return absl::OkStatus();
}

// Such a change needs no epoch, so that an operator can make it to an open app.
bool SetsStanding(const AppUpdate& update) {
  return update.priority || update.weight || update.held || update.begin;
}

// True of the retry of an update that ended its app.
bool ChangesNothing(const App& app, const AppUpdate& update) {
  return !app.open() && !SetsStanding(update) && update.resources.empty() &&
         std::ranges::all_of(update.requests, [&](const RequestSpec& request) {
           const Request* const known = FindRequest(&app, request.name);
           return known != nullptr && known->spec.number == request.number;
         });
}

}  // namespace

absl::StatusOr<RequestSpec> AppCommands::Resized(const App& app, const AppUpdate& update) const {
  if (app.open() || (app.requests.size() != 1 && !IsArray(app)) || !update.requests.empty())
    return Invalid(
        "resources can change only by themselves, in an app that has one request and is not open");
  const Request& last = *app.requests.back();
  RequestSpec resized = last.spec;
  resized.resources = update.resources;
  // Memory that came by default, in proportion to the old amounts, follows the new ones.
  RequestSpec unstated = last.spec;
  unstated.resources.erase("memory");
  RequestSpec by_default = unstated;
  FillDefaults(tables_.kinds, placer_.index(), *app.queue, by_default);
  FillKinds(tables_.kinds,
            by_default.resources == last.spec.resources ? unstated.resources : last.spec.resources,
            resized.resources);
  resized.name = absl::StrCat(app.requests[0]->spec.name, ".", app.requests.size() + 1);
  const bool has_started = app.facts.started && last.progress.next_index > 0;
  if (has_started) {
    if (!IsArray(app) || last.progress.next_index + std::ssize(last.skipped) >= last.spec.number)
      return WrongState("all of it has started; `fairshare rerun` takes other resources");
    if (std::cmp_greater(last.spec.number, limits::kListedIndexes))
      return Invalid("an array of more than ", limits::kListedIndexes,
                     " cannot change its resources once it has started");
    resized.array.indexes.clear();
    for (int64_t position = last.progress.next_index; position < last.spec.number; ++position) {
      if (!last.skipped.contains(IndexAt(last, position)))
        resized.array.indexes.push_back(IndexAt(last, position));
    }
    resized.number = std::ssize(resized.array.indexes);
  }
  // An admin may have extended it.
  resized.time_limit.reset();
  std::vector<RequestSpec> checked = {std::move(resized)};
  RETURN_IF_ERROR(CheckRequests(tables_, ledger_, placer_.index(), *app.queue, &app, checked));
  if (update.rationed)
    RETURN_IF_ERROR(CheckUserMayAsk(tables_, placer_.index(), app.facts.settings, &app, checked));
  checked[0].time_limit = last.spec.time_limit;
  if (has_started) checked[0].array.continues = last.spec.name;
  return checked[0];
}

// All allocations of a request have one size, so what has started stays behind in the old one.
void AppCommands::Resize(App& app, RequestSpec resized) {
  Request& last = *app.requests.back();
  tables_.loads.Count(last, -1);
  if (resized.array.continues.empty()) {
    last.spec.resources = resized.resources;
    steering_.Reshape(last);
  } else {
    std::vector<int64_t> kept;
    kept.reserve(last.progress.next_index + last.skipped.size());
    for (int64_t position = 0; position < last.progress.next_index; ++position)
      kept.push_back(IndexAt(last, position));
    kept.insert(kept.end(), last.skipped.begin(), last.skipped.end());
    last.spec.number = std::ssize(kept);
    last.spec.array.indexes = std::move(kept);
    executor_.Recount(last, 0);
    executor_.Recount(AddRequest(app, std::move(resized), last.asked), 0);
  }
  tables_.loads.Count(last, 1);
  tables_.changes.request_specs.push_back(&last);
  tables_.changes.NoteProgress(last);
}

absl::Status AppCommands::CheckUpdate(const App& app, AppUpdate& update,
                                      std::optional<RequestSpec>& resized) const {
  RETURN_IF_ERROR(CheckRequests(tables_, ledger_, placer_.index(), *app.queue, &app,
                                update.requests, update.by_admin));
  if (update.rationed)
    RETURN_IF_ERROR(
        CheckUserMayAsk(tables_, placer_.index(), app.facts.settings, &app, update.requests));
  const bool grows = std::ranges::any_of(update.requests, [&](const RequestSpec& request) {
    const Request* const known = FindRequest(&app, request.name);
    return request.running_on.empty() &&
           request.number > (known == nullptr ? 0 : known->spec.number);
  });
  if (grows)
    RETURN_IF_ERROR(CheckUsable(*app.queue, app.facts.settings, update.ignores_access_lists));
  if (!update.resources.empty()) {
    ASSIGN_OR_RETURN(resized, Resized(app, update));
  }
  if (update.held == false && app.facts.start.held == HeldBy::kAdmin && !update.by_admin)
    return absl::PermissionDeniedError(
        "an admin has put it on hold, so only an admin can release it");
  if (!update.priority && !update.weight) return absl::OkStatus();
  AppSettings settings = app.facts.settings;
  settings.priority = update.priority.value_or(settings.priority);
  settings.weight = update.weight.value_or(settings.weight);
  RETURN_IF_ERROR(CheckAppSettings(settings));
  return update.priority ? CheckPriority(*app.queue, settings.priority) : absl::OkStatus();
}

void AppCommands::SetStanding(App& app, const AppUpdate& update) {
  AppSettings& settings = app.facts.settings;
  settings.priority = update.priority.value_or(settings.priority);
  settings.weight = update.weight.value_or(settings.weight);
  ledger_.RekeyApp(app);
  if (const bool promoted = update.by_admin && settings.priority > 0;
      update.priority && std::exchange(settings.promoted, promoted) != promoted) {
    holds_.DropAllOf(app);
    relocator_.Move(app, *app.queue);
  }
  StartRules& rules = app.facts.start;
  if (update.begin) rules.begin = update.begin;
  if (update.held == true)
    rules.held = std::max(rules.held, update.by_admin ? HeldBy::kAdmin : HeldBy::kUser);
  if (update.held == false) rules.held = HeldBy::kNobody;
  gates_.Review(app);
  tables_.changes.NoteFacts(app);
}

void AppCommands::Restate(App& app, RequestSpec spec) {
  Request* const request = FindRequest(&app, spec.name);
  if (request == nullptr) {
    const std::string running_on = spec.running_on;
    Open(AddRequest(app, std::move(spec), tables_.now), running_on);
    return;
  }
  executor_.SetTimeLimit(*request, spec.time_limit);
  if (const int64_t before =
          std::exchange(request->spec.array.max_parallel, spec.array.max_parallel);
      before != spec.array.max_parallel) {
    if (std::ranges::count(app.capped, request) == 0) app.capped.push_back(request);
    tables_.changes.request_specs.push_back(request);
  }
  tables_.loads.ChangeNumber(*request, spec.number - request->spec.number);
  if (std::exchange(request->spec.number, spec.number) != spec.number)
    tables_.changes.NoteProgress(*request);
  executor_.Recount(*request, 0);
}

absl::StatusOr<const App*> AppCommands::Update(AppUpdate update) {
  ASSIGN_OR_RETURN(App* const app, tables_.apps.Require(update.app));
  const bool drives = update.epoch != 0 || !update.requests.empty() || !update.releases.empty() ||
                      !SetsStanding(update);
  if (drives) RETURN_IF_ERROR(CheckEpoch(*app, update.epoch));
  RETURN_IF_ERROR(CheckReleases(tables_, *app, update.releases));
  if (!app->live()) {
    if (ChangesNothing(*app, update)) return app;
    return HasEnded(*app);
  }
  std::optional<RequestSpec> resized;
  RETURN_IF_ERROR(CheckUpdate(*app, update, resized));
  if (!update.requests.empty() || SetsStanding(update) || resized) planner_.NoteNewDemand();
  if (SetsStanding(update)) SetStanding(*app, update);
  if (resized) Resize(*app, *std::move(resized));
  for (RequestSpec& spec : update.requests) Restate(*app, std::move(spec));
  for (const AllocationId id : update.releases) {
    if (Allocation* const allocation = tables_.allocations.Find(id))
      executor_.Stop(*allocation, EndReason::kReleased);
  }
  if (drives) RenewLease(*app, tables_.now);
  executor_.FinishIfDone(*app);
  return app;
}

}  // namespace fairshare
