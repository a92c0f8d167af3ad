#include "scheduler/preemption_rules.h"

#include <gtest/gtest.h>

#include <set>

#include "scheduler/tables/queue_tree.h"

namespace fairshare {

namespace {

using Spared = std::set<const Allocation*>;

std::vector<const Allocation*> NoticedVictims(const CoreView& view, const Hold& hold) {
  std::vector<const Allocation*> victims;
  for (const AllocationId id : hold.victims) {
    const Allocation* const victim = view.allocations.Find(id);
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
Spared WithLaterVictims(const CoreView& view, const Hold& hold, Spared spared = {}) {
  for (auto later = view.holds.by_id().upper_bound(hold.id); later != view.holds.by_id().end();
       ++later) {
    for (const AllocationId id : later->second.victims) spared.insert(view.allocations.Find(id));
  }
  return spared;
}

Quantities UsageAfter(const CoreView& view, const Hold& hold, const Contender& contender,
                      Spared spared = {}) {
  spared = WithLaterVictims(view, hold, spared);
  Quantities usage;
  for (const auto& [id, node] : view.nodes.by_id()) {
    for (const Allocation* const allocation : node->allocations) {
      if (IsWithin(*allocation->request->contender, contender) &&
          (!allocation->leaving() || spared.contains(allocation)))
        usage += allocation->request->shape->amounts;
    }
  }
  for (const auto& [id, other] : view.holds.by_id()) {
    if (other.preempts() && id <= hold.id && IsWithin(*other.request->contender, contender))
      usage += Times(*other.request, other.count);
  }
  return usage;
}

bool CouldStart(const CoreView& view, const Hold& hold, Spared spared) {
  spared = WithLaterVictims(view, hold, spared);
  const KindSet kinds = hold.request->shape->kinds;
  for (const Site& site : hold.sites) {
    Quantities needed;
    Quantities yielded;
    for (const Allocation* const allocation : site.node->allocations) {
      if (!allocation->leaving() || spared.contains(allocation))
        needed += allocation->request->shape->amounts;
    }
    for (const NodeHold& on_node : site.node->holds) {
      if (!on_node.hold->preempts() || on_node.hold->id > hold.id) continue;
      needed += Times(*on_node.hold->request, on_node.count);
      for (const Kind kind : kinds) yielded[kind] = std::max(yielded[kind], on_node.yielded[kind]);
    }
    needed += yielded;
    if (!needed.FitsIn(site.node->capacity.quantities(), kinds)) return false;
  }
  for (const Queue* queue = hold.request->leaf; queue != nullptr; queue = queue->parent) {
    if (!UsageAfter(view, hold, *queue, spared).FitsIn(queue->max, kinds & queue->max_kinds))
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

// Work that is larger than its share is taken whole, and work that can run on more nodes gives way.
bool MayEndBelowShare(const CoreView& view, const Hold& hold, const Request& loser) {
  const Request& claimant = *hold.request;
  const bool are_neighbours = loser.leaf == claimant.leaf;
  const Contender& taker = *(are_neighbours ? claimant.contender : claimant.leaf);
  const Contender& giver = *(are_neighbours ? loser.contender : loser.leaf);
  const Quantities with_one =
      UsageAfter(view, hold, taker) - Times(claimant, hold.count) + claimant.shape->total;
  return with_one.FitsIn(taker.fair_share, claimant.shape->kinds) &&
         (!loser.shape->total.FitsIn(giver.fair_share, loser.shape->kinds) ||
          loser.shape->pool->nodes > claimant.shape->pool->nodes);
}

void ExpectOthersAreLeftEnough(const CoreView& view, const Hold& hold, const Allocation& victim) {
  const Request& claimant = *hold.request;
  const Request& loser = *victim.request;
  if (loser.contender == claimant.contender) {
    EXPECT_LT(loser.app->facts.settings.priority, claimant.app->facts.settings.priority);
    return;
  }
  const Contender* branch = claimant.contender;
  while (!IsWithin(*loser.contender, *branch->parent)) branch = branch->parent;
  const bool covered =
      hold.triggers.min && IsShortOf(UsageAfter(view, hold, *branch) - Times(claimant, hold.count),
                                     branch->queue->min, claimant.shape->kinds & branch->min_kinds);
  for (const Contender* at = branch->is_user() ? loser.contender : loser.leaf; at != branch->parent;
       at = at->parent) {
    const bool may_end_below = std::ranges::any_of(hold.victims, [&](AllocationId id) {
      const Request& other = *view.allocations.Find(id)->request;
      return IsWithin(*other.contender, *at) && MayEndBelowShare(view, hold, other);
    });
    const Quantities usage = UsageAfter(view, hold, *at);
    EXPECT_FALSE(IsShortOf(usage, at->queue->min, loser.shape->kinds & at->min_kinds))
        << at->queue->path << " ends below its min";
    EXPECT_TRUE(covered || may_end_below || !IsShortOf(usage, at->fair_share, loser.shape->kinds))
        << at->queue->path << " ends below its share";
  }
}

bool WasPreempted(const Allocation& allocation) {
  return allocation.facts.attempt > 1 && allocation.request->progress.preempted > 0;
}

void ExpectVictimIsFair(const CoreView& view, const Hold& hold, const Allocation& victim) {
  const ContentionRules& rules = victim.request->leaf->settings.contention;
  EXPECT_TRUE(rules.preemptible);
  EXPECT_GE(view.now - victim.facts.granted, rules.min_runtime);
  EXPECT_EQ(victim.facts.notice.get()->claimant, hold.request->app->id());
  ExpectOthersAreLeftEnough(view, hold, victim);
  Spared unit = {&victim};
  for (const Allocation* at = victim.request->app->oldest; victim.request->gang && at != nullptr;
       at = at->newer) {
    if (at->request != victim.request || at->facts.state != AllocationState::kRunning) continue;
    EXPECT_TRUE(at->under_notice()) << "a gang is taken in part";
    unit.insert(at);
  }
  EXPECT_FALSE(CouldStart(view, hold, unit))
      << "allocation " << Number(victim.facts.id) << " is taken needlessly";
}

}  // namespace

void ExpectPreemptionsKeepTheRules(const CoreView& view) {
  for (const auto& [id, hold] : view.holds.by_id()) {
    if (!hold.preempts()) continue;
    EXPECT_FALSE(hold.sites.empty());
    EXPECT_TRUE(CouldStart(view, hold, {})) << "the victims of claim " << id << " do not make room";
    for (const Account* const account : hold.request->group->limits) {
      EXPECT_TRUE(
          account->holder == Holder::kDrivers ||
          (account->totals.usage() + Times(*hold.request, hold.count))
              .FitsIn(account->quota->max, account->quota->kinds & hold.request->shape->kinds));
    }
    for (const Allocation* const victim : NoticedVictims(view, hold))
      ExpectVictimIsFair(view, hold, *victim);
  }
}

// Another of the same size of the same owner on the same node would have done just as well.
void ExpectVictimsAreTheCheapest(const CoreView& view, const Hold& hold) {
  const auto cost = [&](const Allocation& allocation) {
    return std::tuple(allocation.request->spec.driver,
                      allocation.request->app->facts.settings.priority,
                      view.now - allocation.facts.granted);
  };
  for (const Allocation* const victim : NoticedVictims(view, hold)) {
    const Request& loser = *victim->request;
    for (const Allocation* const other : victim->node->allocations) {
      const Request& twin = *other->request;
      if (other->leaving() || loser.gang || twin.gang || twin.contender != loser.contender ||
          twin.shape != loser.shape || other->facts.terms.get() != nullptr ||
          WasPreempted(*other) || WasPreempted(*victim) ||
          view.now - other->facts.granted < twin.leaf->settings.contention.min_runtime)
        continue;
      if (twin.contender == hold.request->contender &&
          twin.app->facts.settings.priority >= hold.request->app->facts.settings.priority)
        continue;
      EXPECT_LE(cost(*victim), cost(*other))
          << Number(other->facts.id) << " should have gone before " << Number(victim->facts.id);
    }
  }
}

}  // namespace fairshare
