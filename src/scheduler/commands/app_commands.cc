#include "scheduler/commands/app_commands.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_join.h"
#include "base/fingerprint.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/accounting/request_rules.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/request_checks.h"
#include "scheduler/commands/user_checks.h"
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

absl::Status CheckEpoch(const App& app, uint64_t epoch) {
  if (epoch == app.facts.epoch) return absl::OkStatus();
  if (!app.open()) return Invalid("app ", Number(app.id()), " is not open, so it has no epoch");
  return WrongState("app ", Number(app.id()), " is at epoch ", app.facts.epoch, ", not ", epoch,
                    epoch == 0 ? "; pass the epoch from submit or attach"
                               : "; only the client that attached last may drive it");
}

absl::Status HasEnded(const App& app) {
  return WrongState("app ", Number(app.id()), " has ended",
                    app.facts.outcome == AppOutcome::kLeaseExpired ? ": its lease ran out" : "");
}

absl::StatusOr<App*> RequireOpen(const Tables& tables, AppId id) {
  ASSIGN_OR_RETURN(App* const app, tables.apps.Require(id));
  if (!app->open()) return WrongState("app ", Number(id), " is not open");
  return app;
}

// True of the retry of an update that ended its app.
bool ChangesNothing(const App& app, const AppUpdate& update) {
  return !app.open() && !update.priority && !update.weight &&
         std::ranges::all_of(update.requests, [&](const RequestSpec& request) {
           const Request* const known = FindRequest(&app, request.name);
           return known != nullptr && known->spec.number == request.number;
         });
}

void RenewLease(App& app, absl::Time now) {
  if (app.facts.settings.lease) app.lease_ends = now + *app.facts.settings.lease;
}

// It is stored, so what goes into it must never change.
uint64_t FingerprintOf(const AppSpec& spec) {
  std::string text = absl::StrCat(spec.settings.name, "\n", spec.queue);
  for (const RequestSpec& request : spec.requests) {
    absl::StrAppend(&text, "\n", request.name,
                    request.mode == RequestMode::kKeep ? " keep " : " count ", request.number);
    for (const auto& [kind, amount] : request.resources)
      absl::StrAppend(&text, " ", kind, "=", std::bit_cast<uint64_t>(amount));
    for (const auto& [key, values] : request.selector)
      absl::StrAppend(&text, " ", key, "=", absl::StrJoin(values, "|"));
    if (request.command != nullptr)
      absl::StrAppend(&text, " ", absl::StrJoin(request.command->arguments, "\t"));
    if (const ArrayRules& array = request.array; array != ArrayRules())
      absl::StrAppend(&text, "\t", array.max_parallel, " ", array.retries, " ",
                      absl::StrJoin(array.indexes, ","));
    if (const Placement& at = request.placement; at != Placement()) {
      absl::StrAppend(&text, "\t", at.gang ? 1 : 0, at.spread ? 1 : 0, " ", at.same_label, " ",
                      SelectorText(at.prefer), " ", at.ports, " ", absl::StrJoin(at.volumes, ","));
    }
  }
  return Fingerprint(text);
}

}  // namespace

Request& AppCommands::AddRequest(App& app, RequestSpec spec, absl::Time asked,
                                 uint64_t environment_id) {
  Request& request = *app.requests.emplace_back(std::make_unique<Request>());
  request.app = &app;
  request.ordinal = static_cast<uint32_t>(app.requests.size() - 1);
  request.spec = std::move(spec);
  request.asked = asked;
  request.gang = request.spec.placement.gang;
  if (request.spec.array.max_parallel > 0 ||
      (request.spec.mode == RequestMode::kKeep && request.spec.command != nullptr))
    app.capped.push_back(&request);
  app.requests_by_name[request.spec.name] = &request;
  if (app.retired()) {
    tables_.loads.Add(request, environment_id);
    return request;
  }
  tables_.changes.request_specs.push_back(&request);
  tables_.changes.NoteProgress(request);
  const Placement& placement = request.spec.placement;
  if (const absl::Time until = asked + placement.prefer_for.value_or(kDefaultPreferFor);
      !placement.prefer.empty() && until > tables_.now) {
    request.insists_until = until;
    tables_.timers.Set({until, TimerKind::kPreference, Number(app.id()), request.ordinal});
  }
  placer_.shapes().Attach(request, steering_.ShapeFor(request));
  tables_.loads.Add(request, environment_id);
  shares_.Earn(ShareKeeper::kPerRequest);
  return request;
}

absl::StatusOr<const App*> AppCommands::Submit(AppSpec spec) {
  RETURN_IF_ERROR(CheckAppSettings(spec.settings));
  const uint64_t fingerprint = spec.settings.retry_key.empty() ? 0 : FingerprintOf(spec);
  if (const App* const earlier =
          tables_.apps.FindRetry(spec.settings.user, spec.settings.retry_key)) {
    if (earlier->facts.fingerprint == fingerprint) return earlier;
    return absl::AlreadyExistsError(absl::StrCat("the retry key ", Quoted(spec.settings.retry_key),
                                                 " belongs to a different app, ",
                                                 Number(earlier->id())));
  }
  if (tables_.apps.live() >= limits::kLiveApps)
    return Exhausted("there are already ", limits::kLiveApps, " live apps, which is the limit");
  ASSIGN_OR_RETURN(Queue* const leaf, Route(tables_.tree, spec));
  RETURN_IF_ERROR(CheckPriority(*leaf, spec.settings.priority));
  if (spec.rationed) RETURN_IF_ERROR(CheckUserMayAddApp(tables_, spec.settings, *leaf));
  RETURN_IF_ERROR(CheckRequests(tables_, ledger_, placer_.index(), *leaf, nullptr, spec.requests));
  if (spec.rationed)
    RETURN_IF_ERROR(
        CheckUserMayAsk(tables_, placer_.index(), spec.settings, nullptr, spec.requests));
  const bool open = spec.settings.lease.has_value();
  if (!open && std::ranges::none_of(spec.requests, &RequestSpec::number))
    return Invalid("the app asks for nothing: give a request with a count or keep above 0");

  App& app = tables_.apps.Add({.id = tables_.apps.NextId(),
                               .settings = std::move(spec.settings),

                               .epoch = open ? 1U : 0U,
                               .submitted = tables_.now});
  app.facts.fingerprint = fingerprint;
  tables_.loads.Add(app);
  relocator_.Enter(app, *leaf);
  for (RequestSpec& request : spec.requests)
    executor_.Recount(AddRequest(app, std::move(request), tables_.now), 0);
  StartLease(app);
  tables_.changes.NoteFacts(app);
  planner_.NoteNewDemand();
  return &app;
}

absl::StatusOr<const App*> AppCommands::Update(AppUpdate update) {
  ASSIGN_OR_RETURN(App* const app, tables_.apps.Require(update.app));
  // An operator may change an open app's standing without driving it.
  const bool drives = update.epoch != 0 || !update.requests.empty() || !update.releases.empty() ||
                      (!update.priority && !update.weight);
  if (drives) RETURN_IF_ERROR(CheckEpoch(*app, update.epoch));
  RETURN_IF_ERROR(CheckReleases(tables_, *app, update.releases));
  if (!app->live()) {
    if (ChangesNothing(*app, update)) return app;
    return HasEnded(*app);
  }
  RETURN_IF_ERROR(
      CheckRequests(tables_, ledger_, placer_.index(), *app->queue, app, update.requests));
  if (update.rationed)
    RETURN_IF_ERROR(
        CheckUserMayAsk(tables_, placer_.index(), app->facts.settings, app, update.requests));
  const bool grows = std::ranges::any_of(update.requests, [&](const RequestSpec& request) {
    const Request* const known = FindRequest(app, request.name);
    return request.number > (known == nullptr ? 0 : known->spec.number);
  });
  if (grows)
    RETURN_IF_ERROR(CheckUsable(*app->queue, app->facts.settings, update.ignores_access_lists));
  if (update.priority || update.weight) {
    AppSettings settings = app->facts.settings;
    settings.priority = update.priority.value_or(settings.priority);
    settings.weight = update.weight.value_or(settings.weight);
    RETURN_IF_ERROR(CheckAppSettings(settings));
    if (update.priority) RETURN_IF_ERROR(CheckPriority(*app->queue, settings.priority));
    // The app's tables point into its other settings.
    app->facts.settings.priority = settings.priority;
    app->facts.settings.weight = settings.weight;
    ledger_.RekeyApp(*app);
    if (const bool promoted = update.by_admin && settings.priority > 0;
        update.priority && std::exchange(app->facts.settings.promoted, promoted) != promoted) {
      holds_.DropAllOf(*app);
      relocator_.Move(*app, *app->queue);
    }

    tables_.changes.NoteFacts(*app);
  }

  for (RequestSpec& spec : update.requests) {
    Request* request = FindRequest(app, spec.name);
    if (request == nullptr) {
      request = &AddRequest(*app, std::move(spec), tables_.now);
    } else {
      executor_.SetTimeLimit(*request, spec.time_limit);
      tables_.loads.ChangeNumber(*request, spec.number - request->spec.number);
      if (std::exchange(request->spec.number, spec.number) == spec.number) continue;
    }
    executor_.Recount(*request, 0);
    tables_.changes.NoteProgress(*request);
  }
  for (const AllocationId id : update.releases) {
    if (Allocation* const allocation = tables_.allocations.Find(id))
      executor_.Stop(*allocation, EndReason::kReleased);
  }
  if (drives) RenewLease(*app, tables_.now);
  if (!update.requests.empty() || update.priority || update.weight) planner_.NoteNewDemand();
  executor_.FinishIfDone(*app);
  return app;
}

absl::StatusOr<const App*> AppCommands::Attach(AppId id, const std::string& retry_key) {
  ASSIGN_OR_RETURN(App* const app, RequireOpen(tables_, id));
  if (!app->live()) return HasEnded(*app);
  if (!retry_key.empty()) RETURN_IF_ERROR(CheckName("the retry key", retry_key));
  if (retry_key.empty() || retry_key != app->facts.attach_key) {
    ++app->facts.epoch;
    app->facts.attach_key = retry_key;
    tables_.changes.NoteFacts(*app);
  }
  RenewLease(*app, tables_.now);
  return app;
}

absl::StatusOr<const App*> AppCommands::Close(AppId id, uint64_t epoch) {
  ASSIGN_OR_RETURN(App* const app, RequireOpen(tables_, id));
  RETURN_IF_ERROR(CheckEpoch(*app, epoch));
  if (app->live()) executor_.EndApp(*app, AppOutcome::kFinished, EndReason::kAppClosed);
  return app;
}

absl::StatusOr<const App*> AppCommands::Cancel(AppId id) {
  ASSIGN_OR_RETURN(App* const app, tables_.apps.Require(id));
  if (app->live()) executor_.EndApp(*app, AppOutcome::kCancelled, EndReason::kCancelled);
  return app;
}

void AppCommands::OnPreferenceTimer(AppId id, uint32_t ordinal) {
  const App* const app = tables_.apps.Find(id);
  if (app == nullptr || app->retired()) return;
  Request& request = *app->requests[ordinal];
  request.insists_until.reset();
  steering_.Reshape(request);
}

void AppCommands::StartLease(App& app) {
  if (!app.open()) return;
  RenewLease(app, tables_.now);
  tables_.timers.Set({app.lease_ends, TimerKind::kLease, Number(app.id())});
}

void AppCommands::OnLeaseTimer(AppId id) {
  App* const app = tables_.apps.Find(id);
  if (app == nullptr || !app->live()) return;
  app->lease_ends =
      std::max(app->lease_ends, tables_.timers.listening_since + *app->facts.settings.lease);
  if (app->lease_ends > tables_.now) {
    tables_.timers.Set({app->lease_ends, TimerKind::kLease, Number(id)});
  } else {
    executor_.EndApp(*app, AppOutcome::kLeaseExpired, EndReason::kLeaseExpired);
  }
}

}  // namespace fairshare
