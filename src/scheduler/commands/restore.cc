#include "scheduler/commands/restore.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/queue_path.h"
#include "base/status.h"
#include "scheduler/accounting/pending.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/fact_checks.h"
#include "scheduler/commands/node_checks.h"
#include "scheduler/holds/notices.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {
namespace {

constexpr absl::string_view kDangling = "refers to something that is missing";

struct Restorer {
  Facts& facts;
  Tables& tables;
  Ledger& ledger;
  Relocator& relocator;
  Executor& executor;
  Membership& membership;
  Gates& gates;
  Bookings& bookings;
  AppCommands& apps;
  WideTotal demand{Quantities()};
  absl::flat_hash_map<const Request*, int64_t> running_of;
  std::vector<Allocation*> leaving;
  std::vector<const Allocation*> given_devices;
  std::vector<App*> retired;
  std::vector<const Request*> with_own_environment;  // As formats up to 3 have them.
  std::vector<std::unique_ptr<QueueTree>> earlier_trees;

  absl::Status Run() {
    std::ranges::sort(facts.nodes, {}, &NodeFacts::id);
    std::ranges::sort(facts.apps, {}, &AppFacts::id);
    std::ranges::sort(facts.allocations, {}, &AllocationFacts::id);
    RETURN_IF_ERROR(CheckFacts(facts));
    tables.now = std::max(tables.now, facts.clock);
    ledger.SettleLags();
    tables.apps.SkipThrough(facts.last_app);
    tables.allocations.SkipThrough(facts.last_allocation);
    tables.nodes.SkipThrough(facts.last_node);
    for (Booking& booking : facts.bookings) bookings.Add(std::move(booking));
    RETURN_IF_ERROR(RestoreNodes());
    for (const LagFacts& lag : facts.lags) ledger.lags().Restore(lag, tables.kinds);
    RestoreApps();
    RETURN_IF_ERROR(RestoreRequests());
    RETURN_IF_ERROR(RestoreAllocations());
    for (const auto& [id, app] : tables.apps.by_id()) RETURN_IF_ERROR(Finish(*app));
    for (const Allocation* const allocation : leaving)
      Ledger::PushUpLeaving(*allocation->request, 1);
    // Last, or charging the running work again would be taken for a change of usage.
    for (const auto& [path, past] : facts.pasts) tables.tree.KeepPast(QueueKey(path), past);
    ledger.ClearChanges();
    // Each app's events are forgotten from the front, so its allocations must go in that order.
    std::ranges::sort(tables.past.allocations, {}, [](const Allocation* allocation) {
      return std::tie(allocation->facts.ended, allocation->facts.app, allocation->facts.end_event);
    });
    std::vector<std::pair<uint64_t, Environment>> unstored = std::move(tables.changes.environments);
    tables.changes.Clear();
    tables.changes.environments = std::move(unstored);
    tables.changes.request_specs = with_own_environment;
    std::ranges::stable_sort(retired, {}, [](const App* app) { return app->facts.ended; });
    for (App* const app : retired) executor.Retire(*app);
    for (const Allocation* const allocation : given_devices)
      tables.changes.allocations.push_back(allocation->facts);
    // Holds are not stored, so nobody waits for these victims any more.
    for (Allocation* const allocation : leaving)
      Spare(tables.changes, *allocation, EndReason::kPreempted);
    return absl::OkStatus();
  }

  // While something stored uses a kind, it lives on and keeps its spelling, as through a reload.
  absl::Status KeepKindsOf(const NamedAmounts& amounts) {
    for (const auto& [name, amount] : amounts) {
      if (!tables.kinds.Find(name))
        RETURN_IF_ERROR(tables.kinds.Declare(name, facts.kinds[name]).status());
      tables.kinds.Respell(name);
    }
    return Within("stored work does not agree with the queue file's resources",
                  tables.kinds.ToQuantities(amounts).status());
  }

  absl::Status CheckRoomOf(Node& node) const {
    Quantities capacity = tables.kinds.ToQuantities(node.facts.spec.capacity).value();
    RETURN_IF_ERROR(CheckHeavy(node.facts.spec, tables.kinds, capacity));
    WideTotal total(node.facts.drains() ? Quantities() : tables.nodes.capacity());
    total.Add(capacity, 1);
    return total.Check("the cluster's capacity", tables.kinds);
  }

  absl::Status CheckSizeOfGang(const RequestSpec& spec) const {
    if (!spec.placement.gang) return absl::OkStatus();
    WideTotal total({});
    total.Add(tables.kinds.ToQuantities(spec.resources).value(), spec.number);
    return Within("the store is damaged", total.Check("a gang's demand", tables.kinds));
  }

  absl::Status AddToDemand(const Request& request, int64_t count) {
    demand.Add(request.shape->amounts, count);
    return Within("the store is damaged", demand.Check("the total demand", tables.kinds));
  }

  absl::Status RestoreNodes() {
    for (NodeFacts& stored : facts.nodes) {
      Node& node = tables.nodes.Add(std::move(stored));
      node.must_register = true;
      node.last_heard = tables.now;
      if (node.facts.lost) {
        tables.past.nodes.insert({node.last_heard, node.id()});
        // So that explanations can tell what it would hold.
        if (tables.kinds.ToQuantities(node.facts.spec.capacity).ok() && CheckRoomOf(node).ok())
          membership.Measure(node);
        continue;
      }
      RETURN_IF_ERROR(
          Within("start with the old queue file and unregister node " + node.facts.spec.name,
                 KeepKindsOf(node.facts.spec.capacity)));
      if (const absl::Status status = CheckRoomOf(node); !status.ok())
        return DamagedFact("node", Number(node.id()),
                           absl::StrCat("is refused: ", status.message()));
      membership.Admit(node);
      membership.WatchForSilence(node);
      membership.WatchDrain(node);
      tables.nodes.NoteUnheard(node);
    }
    membership.ApplyChanges();
    return absl::OkStatus();
  }

  void RestoreApps() {
    absl::flat_hash_set<AppId> holding;
    for (const AllocationFacts& allocation : facts.allocations) {
      if (allocation.state != AllocationState::kEnded) holding.insert(allocation.app);
    }
    for (AppFacts& stored : facts.apps) {
      stored.queue = Composed(stored.queue);
      App& app = tables.apps.Add(std::move(stored));
      tables.loads.Add(app);
      if (!app.live() && !holding.contains(app.id())) {
        retired.push_back(&app);
        continue;
      }
      const std::optional<QueueSettings> last = EarlierSettingsOf(app.facts);
      relocator.Enter(app, tables.tree.LeafFor(app.facts.queue, app.facts.in_created_queue,
                                               last ? &*last : nullptr));
    }
  }

  // A file whose kinds clash with today's is passed over.
  void BuildEarlierTrees() {
    for (const Config& config : std::exchange(facts.earlier_configs, {})) {
      KindTable kinds = tables.kinds;
      const auto declare = [&](const auto& kind) {
        return kinds.Declare(kind.first, kind.second).ok();
      };
      if (!std::ranges::all_of(config.kinds, declare)) continue;
      tables.kinds = std::move(kinds);
      earlier_trees.push_back(std::make_unique<QueueTree>(config, tables.kinds));
    }
  }

  std::optional<QueueSettings> EarlierSettingsOf(const AppFacts& app) {
    if (facts.earlier_configs.empty() && earlier_trees.empty()) return std::nullopt;
    if (tables.tree.Find(app.queue) != nullptr) return std::nullopt;
    BuildEarlierTrees();
    for (const std::unique_ptr<QueueTree>& tree : earlier_trees) {
      const Queue& leaf = tree->LeafFor(app.queue, app.in_created_queue);
      if (leaf.origin != QueueOrigin::kDraining && leaf.parent != nullptr)
        return SettingsToDrainUnder(leaf);
    }
    return std::nullopt;
  }

  Request* FindRequest(AppId id, uint32_t ordinal) const {
    const App* const app = tables.apps.Find(id);
    return app == nullptr || ordinal >= app->requests.size() ? nullptr
                                                             : app->requests[ordinal].get();
  }

  absl::Status RestoreRequests() {
    std::ranges::sort(facts.requests, {}, [](const RequestFacts& request) {
      return std::pair(request.app, request.ordinal);
    });
    for (const RequestFacts& stored : facts.requests)
      tables.loads.SkipEnvironmentsThrough(stored.environment_id);
    for (RequestFacts& stored : facts.requests) {
      App* const app = tables.apps.Find(stored.app);
      if (app == nullptr || stored.ordinal != app->requests.size())
        return DamagedFact("a request of app", Number(stored.app), kDangling);
      if (!app->retired()) {
        RETURN_IF_ERROR(KeepKindsOf(stored.spec.resources));
        RETURN_IF_ERROR(CheckSizeOfGang(stored.spec));
      }
      Request& request =
          apps.AddRequest(*app, std::move(stored.spec), stored.asked.value_or(app->facts.submitted),
                          stored.environment_id);
      request.progress = stored.progress;
      if (request.environment_id != stored.environment_id) with_own_environment.push_back(&request);
      app->finished += stored.progress.finished;
      app->failed += stored.progress.failed;
      app->preempted += stored.progress.preempted;
      app->cancelled += stored.progress.cancelled;
      app->events.ForgetThrough(stored.last_event);
    }
    for (const Rerun& rerun : facts.reruns) {
      Request* const request = FindRequest(rerun.app, rerun.request);
      if (request == nullptr)
        return DamagedFact("a lost allocation of app", Number(rerun.app), kDangling);
      if (rerun.blocked) {
        request->blocked.insert(rerun.index);
      } else if (rerun.skipped) {
        request->skipped.insert(rerun.index);
      } else {
        request->reruns[rerun.index] = rerun.attempt;
      }
    }
    return absl::OkStatus();
  }

  void NoteFailure(App& app, const AllocationFacts& ended) const {
    const Allocation* const last = tables.allocations.Find(app.last_failure);
    if (ended.has_failed() && ended.reason != EndReason::kGangFailed &&
        (last == nullptr || last->facts.end_event < ended.end_event))
      app.last_failure = ended.id;
  }

  absl::Status RestoreAllocations() {
    for (const AllocationFacts& stored : facts.allocations) {
      Request* const request = FindRequest(stored.app, stored.request);
      Node* const node = tables.nodes.Find(stored.node);
      if (request == nullptr || node == nullptr)
        return DamagedFact("allocation", Number(stored.id), kDangling);
      if (stored.state != AllocationState::kEnded) {
        RETURN_IF_ERROR(CheckRunning(stored, *request, *node));
        RETURN_IF_ERROR(AddToDemand(*request, 1));
        if (stored.terms.get() != nullptr) RETURN_IF_ERROR(KeepKindsOf(stored.terms.get()->models));
      }
      Allocation& allocation = tables.allocations.Add(stored);
      // Format 1 tied no allocation to a device.
      if (stored.state != AllocationState::kEnded && stored.heavy.get() == nullptr &&
          request->shape->kinds.Has(kGpu)) {
        allocation.facts.heavy = ChooseHeavy(*node, *request->shape);
        if (allocation.facts.heavy.get() != nullptr) given_devices.push_back(&allocation);
      }
      if (stored.state != AllocationState::kEnded) MatchVolumesInUse(*node, allocation.facts.heavy);
      executor.Link(allocation, *request, *node);
      if (stored.reason == EndReason::kPreempted) request->last_preemption = stored.notice;
      NoteFailure(*request->app, stored);
      if (allocation.leaving()) leaving.push_back(&allocation);
      if (stored.state == AllocationState::kEnded) {
        tables.past.allocations.push_back(&allocation);
      } else {
        ++running_of[request];
      }
    }
    return absl::OkStatus();
  }

  absl::Status Finish(App& app) {
    RestoreEvents(app);
    for (Queue* queue = app.preempted == 0 ? nullptr : &tables.tree.Nearest(app.facts.queue);
         queue != nullptr; queue = queue->parent)
      queue->preempted += app.preempted;
    if (app.retired()) return absl::OkStatus();
    if (!std::ranges::all_of(app.facts.start.after, [&](const Dependency& on) {
          return on.app < app.id() && on.condition <= Condition::kStart &&
                 (!on.by_index || !app.requests.empty());
        }))
      return DamagedFact("app", Number(app.id()), "waits for what cannot be");
    if (app.live()) gates.Restore(app);
    for (const std::unique_ptr<Request>& request : app.requests) {
      const int64_t running = running_of[request.get()];
      RETURN_IF_ERROR(CheckIndexesLeft(*request, running));
      RETURN_IF_ERROR(AddToDemand(*request, PendingOf(*request, running)));
      executor.Recount(*request, running);
      if (running == 0 && request->progress.next_index == 0)
        request->waiting_since = request->asked;
    }
    if (app.live()) apps.StartLease(app);
    return absl::OkStatus();
  }

  // The log is the longest run of events, up to the last, whose allocations are still known.
  static void RestoreEvents(App& app) {
    std::vector<std::pair<uint64_t, const Allocation*>> events;
    for (const Allocation* at = app.oldest; at != nullptr; at = at->newer) {
      for (const uint64_t event :
           {at->facts.grant_event, at->facts.notice_event, at->facts.end_event}) {
        if (event != 0) events.emplace_back(event, at);
      }
      if (at->facts.notice.get() == nullptr) continue;
      for (const uint64_t event : at->facts.notice.get()->events) events.emplace_back(event, at);
    }
    std::ranges::sort(events);
    uint64_t before_run = std::max(app.events.last(), events.empty() ? 0 : events.back().first);
    size_t first = events.size();
    for (; first > 0 && events[first - 1].first == before_run; --first) --before_run;
    app.events = {};
    app.events.ForgetThrough(before_run);
    for (; first < events.size(); ++first) app.events.Append(*events[first].second);
  }
};

}  // namespace

absl::Status Restore(Facts facts, Tables& tables, Ledger& ledger, Relocator& relocator,
                     Executor& executor, Membership& membership, Gates& gates, Bookings& bookings,
                     AppCommands& apps) {
  return Restorer{facts, tables, ledger, relocator, executor, membership, gates, bookings, apps}
      .Run();
}

}  // namespace fairshare
