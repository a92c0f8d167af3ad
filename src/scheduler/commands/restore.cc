#include "scheduler/commands/restore.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "scheduler/accounting/pending.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/fact_checks.h"
#include "scheduler/commands/node_checks.h"
#include "scheduler/holds/notices.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {
namespace {

absl::Status Dangling(absl::string_view what, uint64_t id) {
  return DamagedFact(what, id, "refers to something that is missing");
}

class Restorer {
 public:
  Restorer(Facts& facts, Tables& tables, Ledger& ledger, Relocator& relocator, Executor& executor,
           Membership& membership, AppCommands& apps)
      : facts_(facts),
        tables_(tables),
        ledger_(ledger),
        relocator_(relocator),
        executor_(executor),
        membership_(membership),
        apps_(apps) {}

  absl::Status Run() {
    std::ranges::sort(facts_.nodes, {}, &NodeFacts::id);
    std::ranges::sort(facts_.apps, {}, &AppFacts::id);
    std::ranges::sort(facts_.allocations, {}, &AllocationFacts::id);
    RETURN_IF_ERROR(CheckFacts(facts_));
    tables_.now = std::max(tables_.now, facts_.clock);
    tables_.apps.SkipThrough(facts_.last_app);
    tables_.allocations.SkipThrough(facts_.last_allocation);
    tables_.nodes.SkipThrough(facts_.last_node);
    RETURN_IF_ERROR(RestoreNodes());
    RestoreApps();
    RETURN_IF_ERROR(RestoreRequests());
    RETURN_IF_ERROR(RestoreAllocations());
    for (const auto& [id, app] : tables_.apps.by_id()) RETURN_IF_ERROR(Finish(*app));
    for (const Allocation* const allocation : leaving_)
      Ledger::PushUpLeaving(*allocation->request, 1);
    // Last, or charging the running work again would be taken for a change of usage.
    for (const auto& [path, past] : facts_.pasts) tables_.tree.KeepPast(path, past);
    ledger_.ClearChangedPasts();
    // Each app's events are forgotten from the front, so its allocations must go in that order.
    std::ranges::sort(tables_.past.allocations, {}, [](const Allocation* allocation) {
      return std::tie(allocation->facts.ended, allocation->facts.app, allocation->facts.end_event);
    });
    std::ranges::stable_sort(tables_.past.apps, {},
                             [](const App* app) { return app->facts.ended; });
    tables_.changes.Clear();
    for (const Allocation* const allocation : given_devices_)
      tables_.changes.allocations.push_back(allocation->facts);
    // Holds are not stored, so nobody waits for these victims any more.
    for (Allocation* const allocation : leaving_)
      Spare(tables_.changes, *allocation, EndReason::kPreempted);
    return absl::OkStatus();
  }

 private:
  // While something stored uses a kind, it lives on and keeps its spelling, as through a reload.
  absl::Status KeepKindsOf(const NamedAmounts& amounts) {
    for (const auto& [name, amount] : amounts) {
      if (!tables_.kinds.Find(name))
        RETURN_IF_ERROR(tables_.kinds.Declare(name, facts_.kinds[name]).status());
      tables_.kinds.Respell(name);
    }
    return Within("stored work does not agree with the queue file's resources",
                  tables_.kinds.ToQuantities(amounts).status());
  }

  absl::Status CheckRoomOf(Node& node) const {
    Quantities capacity = tables_.kinds.ToQuantities(node.facts.spec.capacity).value();
    RETURN_IF_ERROR(CheckHeavy(node.facts.spec, tables_.kinds, capacity));
    WideTotal total(node.facts.drains() ? Quantities() : tables_.nodes.capacity());
    total.Add(capacity, 1);
    return total.Check("the cluster's capacity", tables_.kinds);
  }

  absl::Status CheckSizeOfGang(const RequestSpec& spec) const {
    if (!spec.placement.gang) return absl::OkStatus();
    WideTotal total({});
    total.Add(tables_.kinds.ToQuantities(spec.resources).value(), spec.number);
    return Within("the store is damaged", total.Check("a gang's demand", tables_.kinds));
  }

  absl::Status AddToDemand(const Request& request, int64_t count) {
    demand_.Add(request.shape->amounts, count);
    return Within("the store is damaged", demand_.Check("the total demand", tables_.kinds));
  }

  absl::Status RestoreNodes() {
    for (NodeFacts& stored : facts_.nodes) {
      Node& node = tables_.nodes.Add(std::move(stored));
      node.must_register = true;
      node.last_heard = tables_.now;
      if (node.facts.lost) {
        tables_.past.nodes.insert({node.last_heard, node.id()});
        continue;
      }
      RETURN_IF_ERROR(
          Within("start with the old queue file and unregister node " + node.facts.spec.name,
                 KeepKindsOf(node.facts.spec.capacity)));
      if (const absl::Status status = CheckRoomOf(node); !status.ok())
        return DamagedFact("node", Number(node.id()),
                           absl::StrCat("is refused: ", status.message()));
      membership_.Admit(node);
      membership_.WatchForSilence(node);
      membership_.WatchDrain(node);
      tables_.nodes.NoteUnheard(node);
    }
    membership_.ApplyChanges();
    return absl::OkStatus();
  }

  void RestoreApps() {
    absl::flat_hash_set<AppId> holding;
    for (const AllocationFacts& allocation : facts_.allocations) {
      if (allocation.state != AllocationState::kEnded) holding.insert(allocation.app);
    }
    for (AppFacts& stored : facts_.apps) {
      App& app = tables_.apps.Add(std::move(stored));
      if (!app.live() && !holding.contains(app.id())) {
        tables_.past.apps.push_back(&app);
        continue;
      }
      relocator_.Enter(app, tables_.tree.LeafFor(app.facts.queue, app.facts.in_created_queue));
    }
  }

  Request* FindRequest(AppId id, uint32_t ordinal) const {
    const App* const app = tables_.apps.Find(id);
    return app == nullptr || ordinal >= app->requests.size() ? nullptr
                                                             : app->requests[ordinal].get();
  }

  absl::Status RestoreRequests() {
    std::ranges::sort(facts_.requests, {}, [](const RequestFacts& request) {
      return std::pair(request.app, request.ordinal);
    });
    for (RequestFacts& stored : facts_.requests) {
      App* const app = tables_.apps.Find(stored.app);
      if (app == nullptr || stored.ordinal != app->requests.size())
        return Dangling("a request of app", Number(stored.app));
      if (!app->retired()) {
        RETURN_IF_ERROR(KeepKindsOf(stored.spec.resources));
        RETURN_IF_ERROR(CheckSizeOfGang(stored.spec));
      }
      apps_.AddRequest(*app, std::move(stored.spec), app->facts.submitted).progress =
          stored.progress;
      app->finished += stored.progress.finished;
      app->failed += stored.progress.failed;
      app->preempted += stored.progress.preempted;
      app->cancelled += stored.progress.cancelled;
      app->events.ForgetThrough(stored.last_event);
    }
    for (const Rerun& rerun : facts_.reruns) {
      Request* const request = FindRequest(rerun.app, rerun.request);
      if (request == nullptr) return Dangling("a lost allocation of app", Number(rerun.app));
      if (rerun.skipped) {
        request->skipped.insert(rerun.index);
        request->arrayed = true;
      } else {
        request->reruns[rerun.index] = rerun.attempt;
      }
    }
    return absl::OkStatus();
  }

  absl::Status RestoreAllocations() {
    for (const AllocationFacts& stored : facts_.allocations) {
      Request* const request = FindRequest(stored.app, stored.request);
      Node* const node = tables_.nodes.Find(stored.node);
      if (request == nullptr || node == nullptr) return Dangling("allocation", Number(stored.id));
      if (stored.state != AllocationState::kEnded) {
        RETURN_IF_ERROR(CheckRunning(stored, *request, *node));
        RETURN_IF_ERROR(AddToDemand(*request, 1));
      }
      Allocation& allocation = tables_.allocations.Add(stored);
      // Format 1 tied no allocation to a device.
      if (stored.state != AllocationState::kEnded && stored.heavy.get() == nullptr &&
          request->shape->kinds.Has(kGpu)) {
        allocation.facts.heavy = ChooseHeavy(*node, *request->shape);
        if (allocation.facts.heavy.get() != nullptr) given_devices_.push_back(&allocation);
      }
      if (stored.state != AllocationState::kEnded) MatchVolumesInUse(*node, allocation.facts.heavy);
      executor_.Link(allocation, *request, *node);
      if (stored.reason == EndReason::kPreempted) request->last_preemption = stored.notice;
      if (allocation.leaving()) leaving_.push_back(&allocation);
      if (stored.state == AllocationState::kStopping) ++node->stopping;
      if (stored.state == AllocationState::kEnded) {
        tables_.past.allocations.push_back(&allocation);
      } else {
        ++running_[request];
      }
    }
    return absl::OkStatus();
  }

  absl::Status Finish(App& app) {
    RestoreEvents(app);
    for (Queue* queue = app.preempted == 0 ? nullptr : &tables_.tree.Nearest(app.facts.queue);
         queue != nullptr; queue = queue->parent)
      queue->preempted += app.preempted;
    if (app.retired()) return absl::OkStatus();
    for (const std::unique_ptr<Request>& request : app.requests) {
      const int64_t running = running_[request.get()];
      RETURN_IF_ERROR(CheckIndexesLeft(*request, running));
      RETURN_IF_ERROR(AddToDemand(*request, PendingOf(*request, running)));
      executor_.Recount(*request, running);
    }
    if (app.live()) apps_.StartLease(app);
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

  Facts& facts_;
  Tables& tables_;
  Ledger& ledger_;
  Relocator& relocator_;
  Executor& executor_;
  Membership& membership_;
  AppCommands& apps_;
  WideTotal demand_{Quantities()};
  absl::flat_hash_map<const Request*, int64_t> running_;
  std::vector<Allocation*> leaving_;
  std::vector<const Allocation*> given_devices_;
};

}  // namespace

absl::Status Restore(Facts facts, Tables& tables, Ledger& ledger, Relocator& relocator,
                     Executor& executor, Membership& membership, AppCommands& apps) {
  return Restorer(facts, tables, ledger, relocator, executor, membership, apps).Run();
}

}  // namespace fairshare
