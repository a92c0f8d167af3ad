#include "scheduler/preemption_rules.h"

#include <gtest/gtest.h>

#include <set>

#include "scheduler/tree/queue_tree.h"

namespace fairshare {

namespace {

using Spared = std::set<const Allocation*>;

std::vector<const Allocation*> NoticedVictims(const State& state, const Claim& claim) {
  std::vector<const Allocation*> victims;
  for (const AllocationId id : claim.victims) {
    const Allocation* const victim = state.allocations.Find(id);
    if (victim != nullptr && victim->under_notice()) victims.push_back(victim);
  }
  return victims;
}

Quantities Times(const Request& request, int64_t count) {
  Quantities amounts;
  amounts.AddTimes(request.shape->amounts, request.shape->kinds, count);
  return amounts;
}

// Each preemption is judged as if the later ones were not there.
Spared WithLaterVictims(const State& state, const Claim& claim, Spared spared = {}) {
  for (auto later = state.claims.by_id.upper_bound(claim.id); later != state.claims.by_id.end();
       ++later) {
    for (const AllocationId id : later->second.victims) spared.insert(state.allocations.Find(id));
  }
  return spared;
}

Quantities UsageAfter(const State& state, const Claim& claim, const Queue& queue,
                      Spared spared = {}) {
  spared = WithLaterVictims(state, claim, spared);
  Quantities usage;
  for (const auto& [id, node] : state.nodes.by_id()) {
    for (const Allocation* const allocation : node->allocations) {
      if (IsWithin(*allocation->request->leaf, queue) &&
          (!allocation->leaving() || spared.contains(allocation)))
        usage += allocation->request->shape->amounts;
    }
  }
  for (const auto& [id, other] : state.claims.by_id) {
    if (other.seizes() && id <= claim.id && IsWithin(*other.request->leaf, queue))
      usage += Times(*other.request, other.count);
  }
  return usage;
}

bool CouldStart(const State& state, const Claim& claim, Spared spared) {
  spared = WithLaterVictims(state, claim, spared);
  const KindSet kinds = claim.request->shape->kinds;
  for (const Site& site : claim.sites) {
    Quantities needed;
    Quantities yielded;
    for (const Allocation* const allocation : site.node->allocations) {
      if (!allocation->leaving() || spared.contains(allocation))
        needed += allocation->request->shape->amounts;
    }
    for (const Hold& hold : site.node->holds) {
      if (!hold.claim->seizes() || hold.claim->id > claim.id) continue;
      needed += Times(*hold.claim->request, hold.count);
      for (const Kind kind : kinds) yielded[kind] = std::max(yielded[kind], hold.yielded[kind]);
    }
    needed += yielded;
    if (!needed.FitsIn(site.node->capacity.quantities(), kinds)) return false;
  }
  for (const Queue* queue = claim.request->leaf; queue != nullptr; queue = queue->parent) {
    if (!UsageAfter(state, claim, *queue, spared).FitsIn(queue->max, kinds & queue->max_kinds))
      return false;
  }
  return true;
}

bool IsShortOf(const Quantities& usage, const Quantities& owed, KindSet kinds) {
  for (const Kind kind : kinds) {
    if (usage[kind] >= owed[kind]) return false;
  }
  return !kinds.empty();
}

void ExpectQueuesAreLeftEnough(const State& state, const Claim& claim, const Allocation& victim) {
  const Request& claimant = *claim.request;
  const Request& loser = *victim.request;
  if (loser.leaf == claimant.leaf) {
    EXPECT_LT(loser.app->facts.settings.priority, claimant.app->facts.settings.priority);
    return;
  }
  const Queue* branch = claimant.leaf;
  while (!IsWithin(*loser.leaf, *branch->parent)) branch = branch->parent;
  const bool covered = claim.triggers.min &&
                       IsShortOf(UsageAfter(state, claim, *branch) - Times(claimant, claim.count),
                                 branch->min, claimant.shape->kinds & branch->min_kinds);
  for (const Queue* queue = loser.leaf; queue != branch->parent; queue = queue->parent) {
    const Quantities usage = UsageAfter(state, claim, *queue);
    EXPECT_FALSE(IsShortOf(usage, queue->min, loser.shape->kinds & queue->min_kinds))
        << queue->path << " ends below its min";
    EXPECT_TRUE(covered || !IsShortOf(usage, queue->fair_share, loser.shape->kinds))
        << queue->path << " ends below its share";
  }
}

void ExpectVictimIsFair(const State& state, const Claim& claim, const Allocation& victim) {
  const ContentionRules& rules = victim.request->leaf->settings.contention;
  EXPECT_TRUE(rules.preemptible);
  EXPECT_GE(state.now - victim.facts.granted, rules.min_runtime);
  EXPECT_EQ(victim.facts.notice.get()->claimant, claim.request->app->id());
  ExpectQueuesAreLeftEnough(state, claim, victim);
  Spared unit = {&victim};
  for (const Allocation* at = victim.request->app->oldest; victim.request->gang && at != nullptr;
       at = at->newer) {
    if (at->request != victim.request || at->facts.state != AllocationState::kRunning) continue;
    EXPECT_TRUE(at->under_notice()) << "a gang is taken in part";
    unit.insert(at);
  }
  EXPECT_FALSE(CouldStart(state, claim, unit))
      << "allocation " << Number(victim.facts.id) << " is taken needlessly";
}

}  // namespace

void ExpectPreemptionsKeepTheRules(const State& state) {
  for (const auto& [id, claim] : state.claims.by_id) {
    if (!claim.seizes()) continue;
    EXPECT_FALSE(claim.sites.empty());
    EXPECT_TRUE(CouldStart(state, claim, {}))
        << "the victims of claim " << id << " do not make room";
    for (const Account* const account : claim.request->group->limits) {
      EXPECT_TRUE(
          account->holder == Holder::kDrivers ||
          (account->totals.usage() + Times(*claim.request, claim.count))
              .FitsIn(account->quota->max, account->quota->kinds & claim.request->shape->kinds));
    }
    for (const Allocation* const victim : NoticedVictims(state, claim))
      ExpectVictimIsFair(state, claim, *victim);
  }
}

// Another of the same size in the same leaf on the same node would have done just as well.
void ExpectVictimsAreTheCheapest(const State& state, const Claim& claim) {
  const auto cost = [&](const Allocation& allocation) {
    return std::tuple(allocation.request->spec.driver,
                      allocation.request->app->facts.settings.priority,
                      state.now - allocation.facts.granted);
  };
  for (const Allocation* const victim : NoticedVictims(state, claim)) {
    const Request& loser = *victim->request;
    for (const Allocation* const other : victim->node->allocations) {
      const Request& twin = *other->request;
      if (other->leaving() || loser.gang || twin.gang || twin.leaf != loser.leaf ||
          twin.shape->amounts != loser.shape->amounts ||
          state.now - other->facts.granted < twin.leaf->settings.contention.min_runtime)
        continue;
      if (twin.leaf == claim.request->leaf &&
          twin.app->facts.settings.priority >= claim.request->app->facts.settings.priority)
        continue;
      EXPECT_LE(cost(*victim), cost(*other))
          << Number(other->facts.id) << " should have gone before " << Number(victim->facts.id);
    }
  }
}

}  // namespace fairshare
