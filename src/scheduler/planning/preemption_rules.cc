#include "scheduler/planning/preemption_rules.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/limits.h"
#include "scheduler/holds/precedence.h"

namespace fairshare {
namespace {

constexpr int64_t kMostPlannedAtOnce = 1024;
// Priorities within leaves and shares between them can disagree in a circle. This breaks it.
constexpr int kMostComebacks = 1;

// Quotas are not freed by preemption, and what others preempt for will count against them.
int64_t MostWithinLimits(const Request& request, const Hold* own) {
  const auto with_earlier_holds = [&](const Account& account) {
    Load load = Load::Of(account);
    absl::flat_hash_set<const App*> starting;
    for (const Hold* const hold : account.holds) {
      const Request& other = *hold->request;
      if (!hold->preempts() || (own != nullptr && hold->id >= own->id)) continue;
      load.usage.AddTimes(other.shape->amounts, other.shape->kinds, hold->count);
      load.allocations += hold->count;
      if (other.group->unstarted && other.app != request.app) starting.insert(other.app);
    }
    load.started_apps += std::ssize(starting);
    return load;
  };
  const Allowance allowed = AllowedByLimits(*request.group, with_earlier_holds);
  return request.group->viable && !allowed.bar ? allowed.allocations : 0;
}

}  // namespace

Comebacks NextComebacks(const Request& request, uint64_t demand_version) {
  const Comebacks& last = request.comebacks;
  const int before = last.demand_version == demand_version ? last.count : 0;
  return {demand_version, request.progress.preempted,
          before + (request.progress.preempted > last.losses_seen ? 1 : 0)};
}

TriggerTimes TriggerTimesOf(const Request& request, uint64_t demand_version) {
  const ContentionRules& rules = request.leaf->settings.contention;
  const bool has_user = request.contender->is_user();
  const Part& of_leaf = has_user ? *request.part->parent : *request.part;
  TriggerTimes times{.min = of_leaf.below_min.since() + rules.min_after};
  if (NextComebacks(request, demand_version).count > kMostComebacks) return times;
  times.share = of_leaf.below_threshold.since() + rules.share_after;
  if (has_user && request.leaf->users.size() > 1)
    times.user_share = request.part->below_threshold.since() + rules.share_after;
  times.priority = request.waiting_since + rules.priority_after;
  return times;
}

int64_t NotPreemptedFor(const Request& request) {
  int64_t left = request.pending;
  for (const Hold* const hold : request.holds) left -= hold->preempts() ? hold->count : 0;
  return left;
}

Decision DecidePreemption(const PlanningView& view, const Request& request, uint64_t demand_version,
                          const PendingPreemptions& pending, absl::Time now, int64_t& work) {
  const TriggerTimes times = TriggerTimesOf(request, demand_version);
  Decision decision{.why = Refusal::kTooSoon};
  for (const absl::Time at : {times.min, times.share, times.user_share, times.priority}) {
    if (at > now) decision.look_again = std::min(decision.look_again, at);
  }
  if (times.first() > now || request.insists_until) return decision;
  decision.why = Refusal::kCapIsHeld;
  if (times.min > now && IsCapKeptFrom(request, now)) return decision;
  decision.why = Refusal::kTooMany;
  const int64_t most =
      std::min({NotPreemptedFor(request), std::max(kMostPlannedAtOnce, request.shape->members),
                MostWithinLimits(request, nullptr)});
  if (most < request.shape->members || view.holds.by_id().size() >= 2 * limits::kHolds)
    return decision;

  Claimant claimant{
      request,
      {times.min <= now, times.share <= now, times.user_share <= now, times.priority <= now},
      nullptr,
      pending};
  // Each failure widens the search, until it covers the largest cluster.
  if (request.group->no_victims) claimant.most_nodes <<= 2 * request.group->no_victims->repeats;
  decision.preemption = FindVictims(view, claimant, most, work);
  // Otherwise a hold that is itself stuck would keep it waiting until that lapses. A debtor can
  // wait.
  const bool may_pass_holds =
      times.min <= now || times.priority <= now || OwedHours(request) > -kEvenHours;
  if (decision.preemption.count == 0 && decision.preemption.met_plain_hold && may_pass_holds) {
    claimant.yields = false;
    decision.preemption = FindVictims(view, claimant, most, work);
  }
  decision.preemption.triggers = claimant.triggers;
  decision.preemption.yields = claimant.yields;
  decision.look_again = std::min(decision.look_again, decision.preemption.next_of_age);
  decision.action = decision.preemption.count > 0 ? Decision::kPreempt : Decision::kNothing;
  decision.why = decision.preemption.count > 0 ? Refusal::kNone : Refusal::kNoNodes;
  return decision;
}

Decision ReconsiderPreemption(const PlanningView& view, const Hold& hold,
                              const PendingPreemptions& pending, int64_t& work) {
  const Request& request = *hold.request;
  const ContentionRules& rules = request.leaf->settings.contention;
  const auto is_on = [](absl::Duration after) { return after != absl::InfiniteDuration(); };
  const Triggers still{.min = hold.triggers.min && is_on(rules.min_after),
                       .share = hold.triggers.share && is_on(rules.share_after),
                       .user_share = hold.triggers.user_share && is_on(rules.share_after),
                       .priority = hold.triggers.priority && is_on(rules.priority_after)};
  Decision decision{.preemption =
                        FindVictims(view, {request, still, &hold, pending},
                                    std::min(hold.count, MostWithinLimits(request, &hold)), work)};
  decision.action = decision.preemption.count > 0 && MayPreempt(view.tables.nodes)
                        ? Decision::kPreempt
                        : Decision::kDrop;
  return decision;
}

}  // namespace fairshare
