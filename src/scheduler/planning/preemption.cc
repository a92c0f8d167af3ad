#include "scheduler/planning/preemption.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/limits.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/holds/holds.h"
#include "scheduler/holds/notices.h"
#include "scheduler/planning/hold_plan.h"
#include "scheduler/planning/victim_search.h"

namespace fairshare {
namespace {

constexpr int64_t kMostPlannedAtOnce = 1024;
constexpr int64_t kMostWorkOfAPass = 200'000;
// One unit of a pass is about this many of a plan.
constexpr int64_t kVictimWorkPerUnit = 6;

// Priorities within leaves and shares between them can disagree in a circle. This breaks it.
constexpr int kMostComebacks = 1;

Comebacks NextComebacks(const Pacing& pacing, const Request& request) {
  const Comebacks& last = request.comebacks;
  const int before = last.demand_version == pacing.demand_version ? last.count : 0;
  return {pacing.demand_version, request.progress.preempted,
          before + (request.progress.preempted > last.losses_seen ? 1 : 0)};
}

void ExpectEviction(const PlanningContext& context, absl::Time at) {
  context.pacing.next_eviction = std::min(context.pacing.next_eviction, at);
  context.pacing.wake = std::min(context.pacing.wake, at);
}

// Quotas are not freed by preemption, and what others preempt for will count against them.
int64_t MostWithinLimits(const PlanningContext& context, const Request& request, const Hold* own) {
  const ShapeGroup& group = *request.group;
  const auto with_earlier_holds = [&](const Account& account) {
    Load load = Load::Of(account);
    absl::flat_hash_set<const App*> starting;
    for (const auto& [id, hold] : context.holds.by_id()) {
      const Request& other = *hold.request;
      if (&hold == own) break;
      if (!hold.preempts() || std::ranges::count(other.group->limits, &account) == 0) continue;
      load.usage.AddTimes(other.shape->amounts, other.shape->kinds, hold.count);
      load.allocations += hold.count;
      if (other.group->unstarted && other.app != request.app) starting.insert(other.app);
    }
    load.started_apps += std::ssize(starting);
    return load;
  };
  const Allowance allowed = AllowedByLimits(group, with_earlier_holds);
  return group.viable && !allowed.bar ? allowed.allocations : 0;
}

// Returns false if the hold has gone.
bool Replan(const PlanningContext& context, Hold& hold, const PendingPreemptions& pending,
            int64_t& work) {
  const Request& request = *hold.request;
  const ContentionRules& rules = request.leaf->settings.contention;
  const Triggers still{
      .min = hold.triggers.min && rules.min_after != absl::InfiniteDuration(),
      .share = hold.triggers.share && rules.share_after != absl::InfiniteDuration(),
      .priority = hold.triggers.priority && rules.priority_after != absl::InfiniteDuration()};
  Preemption plan =
      FindVictims(context.view, {request, still, &hold, pending},
                  std::min(hold.count, MostWithinLimits(context, request, &hold)), work);
  if (plan.count == 0 || !MayPreempt(context.tables.nodes)) {
    context.holds.Drop(hold);
    ExpectEviction(context, context.now());
    return false;
  }
  absl::flat_hash_set<const Allocation*> kept;
  for (const auto& [victim, trigger] : plan.victims) kept.insert(victim);
  std::erase_if(hold.victims, [&](AllocationId id) {
    Allocation* const victim = context.tables.allocations.Find(id);
    if (victim == nullptr || kept.contains(victim)) return victim == nullptr;
    // Another hold may have counted on its room.
    if (victim->under_notice()) ExpectEviction(context, context.now());
    Spare(context.tables.changes, *victim, EndReason::kPreempted);
    return victim->facts.state != AllocationState::kStopping;
  });
  if (plan.count != hold.count) ExpectEviction(context, context.now());
  context.holds.SetCount(hold, plan.count);
  context.holds.SetSites(hold, std::move(plan.sites));
  return true;
}

PendingPreemptions ReplanAll(const PlanningContext& context, int64_t& work) {
  PendingPreemptions pending(context.view);
  for (auto next = context.holds.by_id().begin(); next != context.holds.by_id().end();) {
    Hold& hold = (next++)->second;
    if (!hold.preempts()) continue;
    pending.Reach(hold);
    if (Replan(context, hold, pending, work)) pending.Pass(hold);
  }
  return pending;
}

const Hold& Preempt(const PlanningContext& context, Request& request, const Claimant& claimant,
                    Preemption plan) {
  request.comebacks = NextComebacks(context.pacing, request);
  // Its plain holds give way, first those on the same nodes.
  for (const Site& site : plan.sites) {
    const NodeHold* const plain = PlainHoldOn(*site.node);
    if (plain != nullptr && plain->hold->request == &request) context.holds.Drop(*plain->hold);
  }
  for (size_t left = request.holds.size(); left > 0 && request.held + plan.count > request.pending;
       --left) {
    if (!request.holds[left - 1]->preempts()) context.holds.Drop(*request.holds[left - 1]);
  }
  Hold& hold = context.holds.Make(request, plan.count, claimant.triggers);
  hold.yields = claimant.yields;
  context.holds.SetSites(hold, std::move(plan.sites));
  const AppFacts& app = request.app->facts;
  std::set<absl::Time> deadlines;
  // Victims that are of use only together go together, so that none is stopped in vain.
  absl::Duration least_grace;
  for (const auto& [victim, trigger] : plan.victims) {
    if (hold.count == request.shape->members)
      least_grace = std::max(least_grace, victim->request->leaf->settings.contention.grace);
  }
  for (const auto& [victim, trigger] : plan.victims) {
    const absl::Time deadline =
        context.now() + std::max(least_grace, victim->request->leaf->settings.contention.grace);
    GiveNotice(context.tables.changes, *victim,
               {.deadline = deadline,
                .claimant = app.id,
                .claimant_name = app.settings.name,
                .claimant_queue = app.queue,
                .trigger = trigger});
    hold.victims.push_back(victim->facts.id);
    deadlines.insert(deadline);
  }
  for (const absl::Time deadline : deadlines) {
    if (deadline <= context.now()) context.pacing.due.insert(hold.id);
    if (deadline > context.now()) context.tables.timers.Set({deadline, TimerKind::kGrace, hold.id});
  }
  return hold;
}

int64_t NotPreemptedFor(const Request& request) {
  int64_t left = request.pending;
  for (const Hold* const hold : request.holds) left -= hold->preempts() ? hold->count : 0;
  return left;
}

// Returns false if it found no victims.
bool TryToPreempt(const PlanningContext& context, Request& request, Triggers triggers,
                  PendingPreemptions& pending, int64_t& work) {
  const int64_t wanted =
      std::min(NotPreemptedFor(request), std::max(kMostPlannedAtOnce, request.shape->members));
  const int64_t most = std::min(wanted, MostWithinLimits(context, request, nullptr));
  if (most < request.shape->members || context.holds.by_id().size() >= 2 * limits::kHolds)
    return true;
  Claimant claimant{request, triggers, nullptr, pending};
  Preemption plan = FindVictims(context.view, claimant, most, work);
  // Otherwise a hold that is itself stuck would keep it waiting until that lapses.
  if (plan.count == 0 && !context.holds.plain_need().Kinds().empty()) {
    claimant.yields = false;
    plan = FindVictims(context.view, claimant, most, work);
  }
  ExpectEviction(context, plan.next_of_age);
  if (plan.count == 0) return false;
  // There may be more to plan, and its victims may have made those of another hold needless.
  ExpectEviction(context, context.now());
  pending.Pass(Preempt(context, request, claimant, std::move(plan)));
  return true;
}

// A round may take several passes. In it, a shape that has found no victims is not tried again.
void PlanNewOnes(const PlanningContext& context, const std::vector<Request*>& line,
                 PendingPreemptions& pending) {
  Pacing& pacing = context.pacing;
  int64_t work = 0;
  bool finished = true;
  for (Request* const request : line) {
    if (request->pending == 0 || request->insists_until) continue;
    const TriggerTimes times = TriggerTimesOf(pacing, *request);
    for (const absl::Time at : {times.min, times.share, times.priority}) {
      if (at > context.now()) ExpectEviction(context, at);
    }
    if (times.first() > context.now() || request->group->planned_round == pacing.preemption_round)
      continue;
    if (work > kMostWorkOfAPass || pacing.of_victims.allowed_from() > context.now()) {
      finished = false;
      continue;
    }
    const Triggers triggers{times.min <= context.now(), times.share <= context.now(),
                            times.priority <= context.now()};
    if (!TryToPreempt(context, *request, triggers, pending, work))
      request->group->planned_round = pacing.preemption_round;
  }
  pacing.of_victims.Spend(work, context.now());
  if (finished) {
    ++pacing.preemption_round;
  } else {
    ExpectEviction(context, std::max(context.now(), pacing.of_victims.allowed_from()));
  }
}

}  // namespace

TriggerTimes TriggerTimesOf(const Pacing& pacing, const Request& request) {
  const ContentionRules& rules = request.leaf->settings.contention;
  const Shortage& shortage = request.part->shortage;
  if (NextComebacks(pacing, request).count > kMostComebacks)
    return {.min = shortage.of_min + rules.min_after};
  return {shortage.of_min + rules.min_after, shortage.of_threshold + rules.share_after,
          request.waiting_since + rules.priority_after};
}

int64_t PlanPreemptions(const PlanningContext& context, const std::vector<Request*>& line) {
  int64_t work = 0;
  PendingPreemptions pending = ReplanAll(context, work);
  if (MayPreempt(context.tables.nodes)) PlanNewOnes(context, line, pending);
  return work / kVictimWorkPerUnit;
}

void StopVictims(const PlanningContext& context) {
  const std::set<uint64_t> due = std::exchange(context.pacing.due, {});
  if (std::ranges::none_of(due, [&](uint64_t id) { return context.holds.by_id().contains(id); }))
    return;
  context.shares.CatchUp();
  int64_t work = 0;
  ReplanAll(context, work);
  for (const uint64_t id : due) {
    const auto found = context.holds.by_id().find(id);
    if (found == context.holds.by_id().end()) continue;
    // Ending a victim may end other things, the hold among them.
    for (const AllocationId victim_id : std::vector(found->second.victims)) {
      Allocation& victim = *context.tables.allocations.Find(victim_id);
      if (!HasNotice(victim, EndReason::kPreempted) ||
          victim.facts.notice.get()->deadline > context.now())
        continue;
      context.executor.Stop(victim, EndReason::kPreempted);
    }
  }
  StartHeld(context);
}

}  // namespace fairshare
