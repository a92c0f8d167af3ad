#include "scheduler/contention/preemption.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/limits.h"
#include "scheduler/contention/claim_starts.h"
#include "scheduler/contention/claims.h"
#include "scheduler/contention/seizure.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/lifecycle/notices.h"
#include "scheduler/limits/bars.h"

namespace fairshare {

namespace {

constexpr int64_t kMostPlannedAtOnce = 1024;
constexpr int64_t kMostWorkOfAPass = 200'000;
// One unit of a review is about this many of a plan.
constexpr int64_t kPlanningPerReviewUnit = 6;

// Priorities within leaves and shares between them can disagree in a circle. This breaks it.
constexpr int kMostComebacks = 1;

Comebacks NextComebacks(const State& state, const Request& request) {
  const Comebacks& last = request.comebacks;
  const int before = last.demand_version == state.reviews.demand_version ? last.count : 0;
  return {state.reviews.demand_version, request.progress.preempted,
          before + (request.progress.preempted > last.losses_seen ? 1 : 0)};
}

void ExpectEviction(State& state, absl::Time at) {
  state.reviews.next_eviction = std::min(state.reviews.next_eviction, at);
  state.reviews.wake = std::min(state.reviews.wake, at);
}

// Quotas are not freed by preemption, and what others preempt for will count against them.
int64_t MostWithinLimits(const State& state, const Request& request, const Claim* own) {
  const ShapeGroup& group = *request.group;
  if (!group.viable || FindLimitBar(group, MaxCheck::kNow).account != nullptr) return 0;
  int64_t most = RoomInLimits(group);
  for (Account* const account : group.limits) {
    Quantities room = account->quota->max - account->totals.usage();
    absl::flat_hash_set<const App*> starting;
    for (const auto& [id, claim] : state.claims.by_id) {
      const Request& other = *claim.request;
      if (&claim == own) break;
      if (!claim.seizes() || std::ranges::count(other.group->limits, account) == 0) continue;
      room.AddTimes(other.shape->amounts, other.shape->kinds, -claim.count);
      if (other.group->unstarted && other.app != request.app) starting.insert(other.app);
      for (const Kind kind : group.shape->kinds & account->quota->kinds)
        most = std::min(most, room[kind] / group.shape->amounts[kind]);
    }
    if (group.unstarted && account->quota->max_apps &&
        account->started_apps + std::ssize(starting) >= *account->quota->max_apps)
      return 0;
  }
  return most;
}

// Returns false if the claim has gone.
bool Replan(State& state, Claim& claim, const Underway& underway, int64_t& work) {
  const Request& request = *claim.request;
  const ContentionRules& rules = request.leaf->settings.contention;
  const Triggers still{
      .min = claim.triggers.min && rules.min_after != absl::InfiniteDuration(),
      .share = claim.triggers.share && rules.share_after != absl::InfiniteDuration(),
      .priority = claim.triggers.priority && rules.priority_after != absl::InfiniteDuration()};
  Seizure plan = PlanSeizure(state, {request, still, &claim, underway},
                             std::min(claim.count, MostWithinLimits(state, request, &claim)), work);
  if (plan.count == 0 || !MayPreempt(state)) {
    DropClaim(state, claim);
    ExpectEviction(state, state.now);
    return false;
  }
  absl::flat_hash_set<const Allocation*> kept;
  for (const auto& [victim, trigger] : plan.victims) kept.insert(victim);
  std::erase_if(claim.victims, [&](AllocationId id) {
    Allocation* const victim = state.allocations.Find(id);
    if (victim == nullptr || kept.contains(victim)) return victim == nullptr;
    // Another claim may have counted on its room.
    if (victim->under_notice()) ExpectEviction(state, state.now);
    Spare(state, *victim, EndReason::kPreempted);
    return victim->facts.state != AllocationState::kStopping;
  });
  if (plan.count != claim.count) ExpectEviction(state, state.now);
  SetCount(state, claim, plan.count);
  SetSites(state, claim, std::move(plan.sites));
  return true;
}

Underway ReplanAll(State& state, int64_t& work) {
  Underway underway(state);
  for (auto next = state.claims.by_id.begin(); next != state.claims.by_id.end();) {
    Claim& claim = (next++)->second;
    if (!claim.seizes()) continue;
    underway.Reach(claim);
    if (Replan(state, claim, underway, work)) underway.Pass(claim);
  }
  return underway;
}

const Claim& Seize(State& state, Request& request, const Claimant& claimant, Seizure plan) {
  request.comebacks = NextComebacks(state, request);
  // Its plain claims give way, first those on the same nodes.
  for (const Site& site : plan.sites) {
    const Hold* const plain = PlainHoldOn(*site.node);
    if (plain != nullptr && plain->claim->request == &request) DropClaim(state, *plain->claim);
  }
  for (size_t left = request.claims.size();
       left > 0 && request.claimed + plan.count > request.pending; --left) {
    if (!request.claims[left - 1]->seizes()) DropClaim(state, *request.claims[left - 1]);
  }
  Claim& claim = MakeClaim(state, request, plan.count, claimant.triggers);
  claim.yields = claimant.yields;
  SetSites(state, claim, std::move(plan.sites));
  const AppFacts& app = request.app->facts;
  std::set<absl::Time> deadlines;
  // Victims that are of use only together go together, so that none is stopped in vain.
  absl::Duration least_grace;
  for (const auto& [victim, trigger] : plan.victims) {
    if (claim.count == request.shape->members)
      least_grace = std::max(least_grace, victim->request->leaf->settings.contention.grace);
  }
  for (const auto& [victim, trigger] : plan.victims) {
    const absl::Time deadline =
        state.now + std::max(least_grace, victim->request->leaf->settings.contention.grace);
    GiveNotice(state, *victim,
               {.deadline = deadline,
                .claimant = app.id,
                .claimant_name = app.settings.name,
                .claimant_queue = app.queue,
                .trigger = trigger});
    claim.victims.push_back(victim->facts.id);
    deadlines.insert(deadline);
  }
  for (const absl::Time deadline : deadlines) {
    if (deadline <= state.now) state.claims.due.insert(claim.id);
    if (deadline > state.now) state.work_timers.Set({deadline, TimerKind::kGrace, claim.id});
  }
  return claim;
}

int64_t UnseizedOf(const Request& request) {
  int64_t unseized = request.pending;
  for (const Claim* const claim : request.claims) unseized -= claim->seizes() ? claim->count : 0;
  return unseized;
}

// Returns false if it found no victims.
bool TryToSeize(State& state, Request& request, Triggers triggers, Underway& underway,
                int64_t& work) {
  const int64_t wanted =
      std::min(UnseizedOf(request), std::max(kMostPlannedAtOnce, request.shape->members));
  const int64_t most = std::min(wanted, MostWithinLimits(state, request, nullptr));
  if (most < request.shape->members || state.claims.by_id.size() >= 2 * limits::kHolds) return true;
  Claimant claimant{request, triggers, nullptr, underway};
  Seizure plan = PlanSeizure(state, claimant, most, work);
  // Otherwise a hold that is itself stuck would keep it waiting until that lapses.
  if (plan.count == 0 && !state.claims.plain_need.Kinds().empty()) {
    claimant.yields = false;
    plan = PlanSeizure(state, claimant, most, work);
  }
  ExpectEviction(state, plan.next_of_age);
  if (plan.count == 0) return false;
  // There may be more to plan, and its victims may have made those of another claim needless.
  ExpectEviction(state, state.now);
  underway.Pass(Seize(state, request, claimant, std::move(plan)));
  return true;
}

// A round may take several passes. In it, a shape that has found no victims is not tried again.
void PlanNewOnes(State& state, const std::vector<Request*>& line, Underway& underway) {
  Reviews& reviews = state.reviews;
  int64_t work = 0;
  bool finished = true;
  for (Request* const request : line) {
    if (request->pending == 0 || request->insists_until) continue;
    const TriggerTimes times = TriggerTimesOf(state, *request);
    for (const absl::Time at : {times.min, times.share, times.priority}) {
      if (at > state.now) ExpectEviction(state, at);
    }
    if (times.first() > state.now || request->group->planned_round == reviews.preemption_round)
      continue;
    if (work > kMostWorkOfAPass || reviews.of_victims.allowed_from() > state.now) {
      finished = false;
      continue;
    }
    const Triggers triggers{times.min <= state.now, times.share <= state.now,
                            times.priority <= state.now};
    if (!TryToSeize(state, *request, triggers, underway, work))
      request->group->planned_round = reviews.preemption_round;
  }
  reviews.of_victims.Spend(work, state.now);
  if (finished) {
    ++reviews.preemption_round;
  } else {
    ExpectEviction(state, std::max(state.now, reviews.of_victims.allowed_from()));
  }
}

}  // namespace

TriggerTimes TriggerTimesOf(const State& state, const Request& request) {
  const ContentionRules& rules = request.leaf->settings.contention;
  const Shortage& shortage = request.part->shortage;
  if (NextComebacks(state, request).count > kMostComebacks)
    return {.min = shortage.of_min + rules.min_after};
  return {shortage.of_min + rules.min_after, shortage.of_threshold + rules.share_after,
          request.waiting_since + rules.priority_after};
}

int64_t ReviewPreemption(State& state, const std::vector<Request*>& line) {
  int64_t work = 0;
  Underway underway = ReplanAll(state, work);
  if (MayPreempt(state)) PlanNewOnes(state, line, underway);
  return work / kPlanningPerReviewUnit;
}

void StopVictims(State& state) {
  const std::set<uint64_t> due = std::exchange(state.claims.due, {});
  if (std::ranges::none_of(due, [&](uint64_t id) { return state.claims.by_id.contains(id); }))
    return;
  state.shares.CatchUp();
  int64_t work = 0;
  ReplanAll(state, work);
  for (const uint64_t id : due) {
    const auto found = state.claims.by_id.find(id);
    if (found == state.claims.by_id.end()) continue;
    // Ending a victim may end other things, the claim among them.
    for (const AllocationId victim_id : std::vector(found->second.victims)) {
      Allocation& victim = *state.allocations.Find(victim_id);
      if (!HasNotice(victim, EndReason::kPreempted) ||
          victim.facts.notice.get()->deadline > state.now)
        continue;
      Stop(state, victim, EndReason::kPreempted);
      ReviewApp(state, *victim.request->app);
    }
  }
  StartClaims(state);
}

}  // namespace fairshare
