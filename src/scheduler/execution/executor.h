// The life of an allocation and the ending of an app: every path that grants or ends comes here.
#pragma once

#include <optional>
#include <utility>

#include "absl/container/btree_set.h"
#include "resources/recent_heavy.h"
#include "scheduler/execution/relocator.h"
#include "scheduler/shares/share_keeper.h"

namespace fairshare {

[[gnu::always_inline]] inline void PrefetchPathOf(const Request& request) {
  const App& app = *request.app;
  const Part& part = *request.part;
  const Queue& leaf = *request.leaf;
  const ShapeGroup& group = *request.group;
  Prefetch(request.progress, request.spec.number, request.spec.resources, request.spec.time_limit,
           request.spec.array, request.skipped, *request.ask);
  Prefetch(app.queue, app.events, app.accounts, app.totals, app.totals.usage()[kGpu],
           app.totals.wanted(), app.facts, app.facts.settings.weight, app.facts.started);
  const Contender& contender = *request.contender;
  Prefetch(contender, contender.totals, contender.totals.wanted(), contender.inverse_share,
           contender.unsettled);
  for (const Account* const account : app.accounts)
    Prefetch(*account, account->totals.usage(), account->totals.wanted());
  Prefetch(group, group.entry, group.entry.summary());
  Prefetch(part, part.groups, part.entry, part.entry.summary(), *group.demand, group.demand->barred,
           group.demand->last_share, group.demand->last_share.share);
  Prefetch(leaf, leaf.max_kinds, leaf.effective_weight, leaf.totals, leaf.totals.wanted(),
           leaf.inverse_share, leaf.unsettled);
}

// What fails sooner than this has done no real work.
inline bool HasFailedQuickly(const AllocationFacts& facts) {
  return facts.reason == EndReason::kFailed &&
         facts.really_ended() - facts.really_started() < absl::Minutes(1);
}

struct Ending {
  EndReason reason = EndReason::kNone;
  int32_t exit_code = 0;
  bool outranks_stop = false;  // It came before the stop that the allocation is under.
  bool may_still_run = false;  // Nobody has seen it end.
  bool never_started = false;
  std::optional<absl::Duration> ran;  // By default since its grant.
  std::optional<absl::Time> at;       // By default `ran` after its grant, or else now.
};

// Something that other apps wait for has happened.
struct Milestone {
  App* app = nullptr;
  int64_t what = kAtEnd;  // Or kAtStart, or an index.
  bool succeeded = false;
};

inline bool HasSucceeded(const App& app) {
  return app.facts.outcome == AppOutcome::kFinished && app.cancelled == 0;
}

class Executor {
 public:
  // When each running allocation with a time limit must stop.
  using Deadlines = absl::btree_set<std::pair<absl::Time, AllocationId>>;

  Executor(Tables& tables, Ledger& ledger, ShareKeeper& shares, Placer& placer, Holds& holds,
           Relocator& relocator)
      : tables_(tables),
        ledger_(ledger),
        shares_(shares),
        placer_(placer),
        holds_(holds),
        relocator_(relocator) {}

  // One allocation, or a whole gang.
  void Grant(Request& request, absl::Span<const Site> sites);
  // Enters an allocation into its app's list and, unless it has ended, onto its node.
  void Link(Allocation& allocation, Request& request, Node& node);
  // Tells the Ledger of `running` more allocations, and of what that leaves pending.
  void Recount(Request& request, int64_t running);
  // Attempt number 0 means that the index is no longer to be granted again.
  void SetRerun(Request& request, int64_t index, Attempt attempt);
  void SetTimeLimit(Request& request, const std::optional<absl::Duration>& limit);

  // Frees the room, if it has not ended yet. It may stop the rest of its gang, and end its app.
  void End(Allocation& allocation, const Ending& ending);
  // Ends a running allocation from this side. One with a command is charged until its node
  // confirms.
  void Stop(Allocation& allocation, EndReason reason);
  // Its node may not stop it for now, so a preemption is called off.
  void Protect(Allocation& allocation);
  // An index that waits is never to run.
  void CountCancelled(Request& request, int64_t index);
  // Nodes that keep the time themselves are left to it.
  void StopOverdue();
  absl::Time NextDeadline() const;
  // Drops what the app wants, and stops what it holds.
  void EndApp(App& app, AppOutcome outcome, EndReason reason);
  // Ends an app that is not open once it has nothing left, and retires an ended one that is empty.
  void FinishIfDone(App& app);
  // Erases its environments, or if it has failed keeps them a week, for running it again.
  void Retire(App& app);
  void EraseOldEnvironments();
  void EndBackOff(AppId id, uint32_t ordinal);

  const Deadlines& deadlines() const { return deadlines_; }
  std::deque<Milestone>& milestones() { return milestones_; }

 private:
  void GrantOne(Request& request, Node& node);
  void NoteMilestone(App& app, int64_t what, bool succeeded) {
    if (!app.dependents.empty()) milestones_.push_back({&app, what, succeeded});
  }
  int64_t TakeNextIndex(Request& request);
  void SetDeadline(const Allocation& allocation, bool applies);
  void CountEnding(const Allocation& allocation);
  void TakeOffNode(Allocation& allocation);
  // A member that was lost, or that failed, takes the others along.
  void StopRestOfGang(const Allocation& ended);
  // As its last member ends. If any was lost, the whole gang is to run again.
  void RegroupGang(Request& gang);
  // A keep whose allocations fail soon after they start pauses, for longer each time.
  void BackOff(const Allocation& ended);

  Tables& tables_;
  Ledger& ledger_;
  ShareKeeper& shares_;
  Placer& placer_;
  Holds& holds_;
  Relocator& relocator_;
  RecentHeavy granted_heavy_;
  Deadlines deadlines_;
  std::deque<Milestone> milestones_;
  absl::Time deadlines_seen_through_ = absl::InfinitePast();
};

}  // namespace fairshare
