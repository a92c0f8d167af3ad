#include "scheduler/lifecycle/app_commands.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "base/fingerprint.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/contention/backfill.h"
#include "scheduler/contention/claims.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/lifecycle/checks.h"
#include "scheduler/lifecycle/relocation.h"
#include "scheduler/limits/request_rules.h"
#include "scheduler/tree/routing.h"

namespace fairshare {
namespace {

constexpr int64_t kReviewPerApp = 10;

Request* FindRequest(const App* app, const std::string& name) {
  if (app == nullptr) return nullptr;
  const auto found = app->requests_by_name.find(name);
  return found == app->requests_by_name.end() ? nullptr : found->second;
}

// Whatever a restatement gives besides the number must be what the request already has.
absl::StatusOr<RequestSpec> CheckedRestatement(RequestSpec given, const RequestSpec& known,
                                               const KindTable& kinds) {
  if (given.resources.empty()) given.resources = known.resources;
  if (given.selector.empty()) given.selector = known.selector;
  if (given.command == nullptr) given.command = known.command;
  if (!given.time_limit) given.time_limit = known.time_limit;
  if (given.placement == Placement()) given.placement = known.placement;
  if (given.array == ArrayRules()) given.array = known.array;
  ASSIGN_OR_RETURN(given, CheckedRequest(std::move(given), kinds));
  const bool same_command = given.command == known.command ||
                            (known.command != nullptr && *given.command == *known.command);
  if (given.mode != known.mode) return Invalid("it cannot change between count and keep");
  if (known.placement.gang && given.number != known.number && given.number != 0)
    return Invalid("the size of a gang can change only to 0");
  if (given.resources != known.resources || given.placement != known.placement ||
      given.array != known.array || given.selector != known.selector || !same_command ||
      (given.driver && !known.driver)) {
    return Invalid(
        "only its number and time limit can change; use a new name for other resources, another ",
        "selector, placement or command");
  }
  return given;
}

// A ceiling that was lowered later does not keep a request from being restated as it is.
absl::StatusOr<RequestSpec> CheckedIn(const State& state, const Queue& leaf, RequestSpec request,
                                      const Request* known) {
  if (known == nullptr) FillDefaults(leaf, request);
  if (known == nullptr && request.placement.gang && request.number == 0)
    return Invalid("a gang needs at least 1 member");
  ASSIGN_OR_RETURN(request, known == nullptr
                                ? CheckedRequest(std::move(request), state.kinds)
                                : CheckedRestatement(std::move(request), known->spec, state.kinds));
  if (known == nullptr)
    RETURN_IF_ERROR(
        CheckSize(leaf, state.kinds.ToQuantities(request.resources).value(), state.kinds));
  if (known == nullptr || request.time_limit != known->spec.time_limit)
    RETURN_IF_ERROR(CheckTimeLimit(leaf, request));
  if (known != nullptr && request.time_limit > known->spec.time_limit)
    RETURN_IF_ERROR(CheckDelaysNoHold(state, *known, *request.time_limit));
  return request;
}

// It counts from each allocation's grant, for those that already run too.
void SetTimeLimit(State& state, Request& request, const std::optional<absl::Duration>& limit) {
  if (limit == request.spec.time_limit) return;
  const auto set_deadlines = [&](bool apply) {
    for (const Allocation* at = request.app->oldest; at != nullptr; at = at->newer) {
      if (at->request == &request && at->facts.state == AllocationState::kRunning)
        SetDeadline(state, *at, apply);
    }
  };
  set_deadlines(false);
  request.spec.time_limit = limit;
  set_deadlines(true);
  state.changes.request_specs.push_back(&request);
}

// Each selector keeps an index of its nodes.
absl::Status CheckNewSelectors(const State& state, const std::set<Selector>& selectors) {
  size_t matches = state.node_index.memberships();
  for (const Selector& selector : selectors) {
    matches += state.node_index.CountMatching(selector);
    if (matches > limits::kSelectorMatches) {
      return Exhausted(
          "the different selectors of live requests would match more than the limit of ",
          limits::kSelectorMatches, " nodes in all");
    }
  }
  return absl::OkStatus();
}

// Puts each request into its checked form. `app` is null for a new app.
absl::Status CheckRequests(const State& state, const Queue& leaf, const App* app,
                           std::vector<RequestSpec>& requests) {
  size_t total = app == nullptr ? 0 : app->requests.size();
  absl::flat_hash_set<std::string> names;
  std::set<KindSet> new_kind_sets;
  std::set<Selector> new_selectors;
  WideTotal demand(state.tree.root().totals.demand());
  for (RequestSpec& request : requests) {
    const Request* const known = FindRequest(app, request.name);
    if (known == nullptr && ++total > limits::kRequestsPerApp) return TooManyRequests();
    if (!names.insert(request.name).second) {
      return Invalid("request ", Quoted(request.name), " is given twice");
    }
    absl::StatusOr<RequestSpec> checked = CheckedIn(state, leaf, request, known);
    if (!checked.ok()) return Within("request " + Quoted(request.name), checked.status());
    request = *std::move(checked);
    const Quantities amounts = state.kinds.ToQuantities(request.resources).value();
    demand.Add(amounts,
               std::max<int64_t>(0, request.number - (known == nullptr ? 0 : known->spec.number)));
    if (!state.ledger.kind_sets().contains(amounts.Kinds())) new_kind_sets.insert(amounts.Kinds());
    if (!state.node_index.pools().contains(request.selector))
      new_selectors.insert(request.selector);
    if (request.placement.prefer.empty()) continue;
    if (Selector preferred = PreferredSelector(request);
        !state.node_index.pools().contains(preferred))
      new_selectors.insert(std::move(preferred));
  }
  RETURN_IF_ERROR(CheckNewSelectors(state, new_selectors));
  if (state.ledger.kind_sets().size() + new_kind_sets.size() > limits::kKindSets) {
    return Exhausted("live requests would pass the limit of ", limits::kKindSets,
                     " different combinations of resource kinds");
  }
  return demand.Check("the total demand", state.kinds);
}

absl::Status CheckReleases(const State& state, const App& app,
                           const std::vector<AllocationId>& ids) {
  for (const AllocationId id : ids) {
    const Allocation* const allocation = state.allocations.Find(id);
    // One that has been forgotten ended long ago, and releasing it again must still succeed.
    const bool was_granted = id != AllocationId{} && id <= state.allocations.last_id();
    if (allocation == nullptr ? !was_granted : allocation->facts.app != app.id()) {
      return NotFound("app ", Number(app.id()), " has no allocation ", Number(id));
    }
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

absl::StatusOr<App*> RequireOpen(const State& state, AppId id) {
  ASSIGN_OR_RETURN(App* const app, state.apps.Require(id));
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

Shape& ShapeFor(State& state, const Request& request) {
  return state.shapes.Intern(state.kinds.ToQuantities(request.spec.resources).value(), request.spec,
                             request.insists_until.has_value());
}

void RenewLease(const State& state, App& app) {
  if (app.facts.settings.lease) app.lease_ends = state.now + *app.facts.settings.lease;
}

}  // namespace

Request& AddRequest(State& state, App& app, RequestSpec spec, absl::Time asked) {
  Request& request = *app.requests.emplace_back(std::make_unique<Request>());
  request.app = &app;
  request.ordinal = static_cast<uint32_t>(app.requests.size() - 1);
  request.spec = std::move(spec);
  request.gang = request.spec.placement.gang;
  request.arrayed = request.spec.array != ArrayRules();
  if (request.spec.array.max_parallel > 0) app.capped.push_back(&request);
  app.requests_by_name[request.spec.name] = &request;
  if (app.retired()) return request;
  state.changes.request_specs.push_back(&request);
  state.changes.NoteProgress(request);
  const Placement& placement = request.spec.placement;
  if (const absl::Time until = asked + placement.prefer_for.value_or(kDefaultPreferFor);
      !placement.prefer.empty() && until > state.now) {
    request.insists_until = until;
    state.work_timers.Set({until, TimerKind::kPreference, Number(app.id()), request.ordinal});
  }
  state.ledger.Attach(request, ShapeFor(state, request));
  state.shares.Earn(ShareKeeper::kPerRequest);
  return request;
}

absl::StatusOr<const App*> SubmitApp(State& state, AppSpec spec) {
  RETURN_IF_ERROR(CheckAppSettings(spec.settings));
  const uint64_t fingerprint = spec.settings.retry_key.empty() ? 0 : FingerprintOf(spec);
  if (const App* const earlier =
          state.apps.FindRetry(spec.settings.user, spec.settings.retry_key)) {
    if (earlier->facts.fingerprint == fingerprint) return earlier;
    return absl::AlreadyExistsError(absl::StrCat("the retry key ", Quoted(spec.settings.retry_key),
                                                 " belongs to a different app, ",
                                                 Number(earlier->id())));
  }
  if (state.apps.live() >= limits::kLiveApps) {
    return Exhausted("there are already ", limits::kLiveApps, " live apps, which is the limit");
  }
  ASSIGN_OR_RETURN(Queue* const leaf, Route(state.tree, spec));
  RETURN_IF_ERROR(CheckPriority(*leaf, spec.settings.priority));
  RETURN_IF_ERROR(CheckRequests(state, *leaf, nullptr, spec.requests));
  const bool open = spec.settings.lease.has_value();
  if (!open && std::ranges::none_of(spec.requests, &RequestSpec::number)) {
    return Invalid("the app asks for nothing: give a request with a count or keep above 0");
  }

  App& app = state.apps.Add({.id = state.apps.NextId(),
                             .settings = std::move(spec.settings),

                             .epoch = open ? 1U : 0U,
                             .submitted = state.now});
  app.facts.fingerprint = fingerprint;
  EnterQueue(state, app, *leaf);
  for (RequestSpec& request : spec.requests)
    Recount(state, AddRequest(state, app, std::move(request), state.now), 0);
  StartLease(state, app);
  state.changes.NoteFacts(app);
  state.reviews.when_settled.Earn(kReviewPerApp);
  state.reviews.NoteNewDemand();
  return &app;
}

absl::StatusOr<const App*> UpdateApp(State& state, AppUpdate update) {
  ASSIGN_OR_RETURN(App* const app, state.apps.Require(update.app));
  // An operator may change an open app's standing without driving it.
  const bool drives = update.epoch != 0 || !update.requests.empty() || !update.releases.empty() ||
                      (!update.priority && !update.weight);
  if (drives) RETURN_IF_ERROR(CheckEpoch(*app, update.epoch));
  RETURN_IF_ERROR(CheckReleases(state, *app, update.releases));
  if (!app->live()) {
    if (ChangesNothing(*app, update)) return app;
    return HasEnded(*app);
  }
  RETURN_IF_ERROR(CheckRequests(state, *app->queue, app, update.requests));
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
    state.ledger.RekeyApp(*app);

    state.changes.NoteFacts(*app);
  }

  for (RequestSpec& spec : update.requests) {
    Request* request = FindRequest(app, spec.name);
    if (request == nullptr) {
      request = &AddRequest(state, *app, std::move(spec), state.now);
    } else {
      SetTimeLimit(state, *request, spec.time_limit);
      if (std::exchange(request->spec.number, spec.number) == spec.number) continue;
    }
    Recount(state, *request, 0);
    state.changes.NoteProgress(*request);
  }
  for (const AllocationId id : update.releases) {
    if (Allocation* const allocation = state.allocations.Find(id)) {
      Stop(state, *allocation, EndReason::kReleased);
    }
  }
  if (drives) RenewLease(state, *app);
  if (!update.requests.empty() || update.priority || update.weight) state.reviews.NoteNewDemand();
  ReviewApp(state, *app);
  return app;
}

absl::StatusOr<const App*> AttachApp(State& state, AppId id, const std::string& retry_key) {
  ASSIGN_OR_RETURN(App* const app, RequireOpen(state, id));
  if (!app->live()) return HasEnded(*app);
  if (!retry_key.empty()) RETURN_IF_ERROR(CheckName("the retry key", retry_key));
  if (retry_key.empty() || retry_key != app->facts.attach_key) {
    ++app->facts.epoch;
    app->facts.attach_key = retry_key;
    state.changes.NoteFacts(*app);
  }
  RenewLease(state, *app);
  return app;
}

absl::StatusOr<const App*> CloseApp(State& state, AppId id, uint64_t epoch) {
  ASSIGN_OR_RETURN(App* const app, RequireOpen(state, id));
  RETURN_IF_ERROR(CheckEpoch(*app, epoch));
  if (app->live()) EndApp(state, *app, AppOutcome::kFinished, EndReason::kAppClosed);
  return app;
}

absl::StatusOr<const App*> CancelApp(State& state, AppId id) {
  ASSIGN_OR_RETURN(App* const app, state.apps.Require(id));
  if (app->live()) EndApp(state, *app, AppOutcome::kCancelled, EndReason::kCancelled);
  return app;
}

void OnPreferenceTimer(State& state, AppId id, uint32_t ordinal) {
  const App* const app = state.apps.Find(id);
  if (app == nullptr || app->retired()) return;
  Request& request = *app->requests[ordinal];
  DropClaimsOf(state, request);
  request.insists_until.reset();
  Shape& wider = ShapeFor(state, request);
  const int64_t running = request.running;
  state.ledger.PushUp(request, -running, -request.pending);
  Shape* const unused = state.ledger.Detach(request);
  state.ledger.Attach(request, wider);
  if (unused != nullptr) state.shapes.Drop(*unused);
  Recount(state, request, running);
}

void StartLease(State& state, App& app) {
  if (!app.open()) return;
  RenewLease(state, app);
  state.timers.Set({app.lease_ends, TimerKind::kLease, Number(app.id())});
}

void OnLeaseTimer(State& state, AppId id) {
  App* const app = state.apps.Find(id);
  if (app == nullptr || !app->live()) return;
  app->lease_ends = std::max(app->lease_ends, state.listening_since + *app->facts.settings.lease);
  if (app->lease_ends > state.now) {
    state.timers.Set({app->lease_ends, TimerKind::kLease, Number(id)});
  } else {
    EndApp(state, *app, AppOutcome::kLeaseExpired, EndReason::kLeaseExpired);
  }
}

}  // namespace fairshare
