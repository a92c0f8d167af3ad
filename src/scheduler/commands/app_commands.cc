#include "scheduler/commands/app_commands.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_join.h"
#include "base/fingerprint.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/accounting/request_rules.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/leases.h"
#include "scheduler/commands/request_checks.h"
#include "scheduler/commands/user_checks.h"
#include "scheduler/tables/routing.h"

namespace fairshare {
namespace {

absl::StatusOr<App*> RequireOpen(const Tables& tables, AppId id) {
  ASSIGN_OR_RETURN(App* const app, tables.apps.Require(id));
  if (!app->open()) return WrongState("app ", Number(id), " is not open");
  return app;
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
  request.spec.running_on.clear();
  if (!request.spec.array.continues.empty() && request.ordinal > 0) {
    request.earlier = app.requests[request.ordinal - 1].get();
    request.earlier->later = &request;
  }
  if (request.spec.array.max_parallel > 0 ||
      std::ranges::any_of(absl::MakeSpan(app.facts.start.after)
                              .first(request.ordinal == 0 ? app.facts.start.after.size() : 0),
                          &Dependency::by_index) ||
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

void AppCommands::Open(Request& request, const std::string& running_on) {
  executor_.Recount(request, 0);
  if (running_on.empty()) return;
  Node* const node = tables_.nodes.Find(running_on);
  holds_.DropAllOn(*node);
  executor_.Grant(request, {{node, 1}});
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
  if (spec.singleton) {
    for (const AppId other : tables_.apps.LiveNamed(spec.settings.name, spec.settings.user))
      spec.start.after.push_back({.app = other, .condition = Condition::kAny});
  }
  RETURN_IF_ERROR(gates_.Check(spec));
  if (std::ranges::any_of(spec.requests,
                          [](const RequestSpec& request) { return !request.running_on.empty(); }) &&
      !spec.start.after.empty())
    return Invalid("what already runs cannot wait for other apps");
  const bool open = spec.settings.lease.has_value();
  if (!open && std::ranges::none_of(spec.requests, &RequestSpec::number))
    return Invalid("the app asks for nothing: give a request with a count or keep above 0");

  App& app = tables_.apps.Add({.id = tables_.apps.NextId(),
                               .settings = std::move(spec.settings),

                               .epoch = open ? 1U : 0U,
                               .submitted = tables_.now});
  app.facts.fingerprint = fingerprint;
  app.facts.start = std::move(spec.start);
  tables_.loads.Add(app);
  relocator_.Enter(app, *leaf);
  std::vector<std::string> running_on;
  for (RequestSpec& request : spec.requests) {
    running_on.push_back(request.running_on);
    AddRequest(app, std::move(request), tables_.now);
  }
  gates_.Enter(app);
  if (app.live()) {
    for (const std::unique_ptr<Request>& request : app.requests)
      Open(*request, running_on[request->ordinal]);
    StartLease(app);
    executor_.FinishIfDone(app);
  }
  tables_.changes.NoteFacts(app);
  planner_.NoteNewDemand();
  return &app;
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

absl::StatusOr<const App*> AppCommands::Cancel(AppId id, const std::string& by) {
  ASSIGN_OR_RETURN(App* const app, tables_.apps.Require(id));
  if (!app->live()) return app;
  app->facts.cancellation = by.empty() ? "" : "by " + by;
  executor_.EndApp(*app, AppOutcome::kCancelled, EndReason::kCancelled);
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
