#include "scheduler/planning/victims.h"

#include <algorithm>

#include "scheduler/holds/notices.h"
#include "scheduler/holds/precedence.h"

namespace fairshare {

namespace {

constexpr absl::Duration kLookAgainAfter = absl::Minutes(5);
constexpr absl::Duration kTimeToSettle = absl::Minutes(15);

bool IsAboveShare(const Contender& contender, KindSet kinds, const Quantities& usage) {
  return !usage.FitsIn(contender.fair_share, kinds);
}

// Work with no time limit keeps a turn for a day, and twice as long each time that it has lost one.
absl::Duration LengthOfTurn(const Request& request) {
  constexpr int64_t kMostDoublings = 10;
  const int64_t losses = request.gang ? request.progress.preempted / request.shape->members : 1;
  return request.spec.time_limit.value_or(
      absl::Hours(24) * (1 << std::clamp<int64_t>(losses - 1, 0, kMostDoublings)));
}

}  // namespace

void SortByHarm(std::vector<std::pair<Harm, Allocation*>>& ranked,
                std::vector<Allocation*>& sorted) {
  std::ranges::sort(ranked, [](const auto& a, const auto& b) {
    return std::tie(a.first, b.second->facts.id) < std::tie(b.first, a.second->facts.id);
  });
  sorted.reserve(ranked.size());
  for (const auto& [harm, allocation] : ranked) sorted.push_back(allocation);
}

VictimSet::VictimSet(const PlanningView& view, const Claimant& claimant)
    : view_(view),
      claimant_(claimant.request),
      triggers_(claimant.triggers),
      own_(claimant.own != nullptr),
      pending_(claimant.pending) {
  const Hold* const own = claimant.own;
  if (own == nullptr) return;
  Credit(-own->count);
  for (const AllocationId id : own->victims) {
    const Allocation* const victim = view.tables.allocations.Find(id);
    if (victim == nullptr || !HasNotice(*victim, EndReason::kPreempted)) continue;
    own_victims_.insert(victim);
    Shift(*victim->request, 1);
  }
}

void VictimSet::Shift(const Request& request, int64_t allocations, int64_t victims) {
  const Shape& shape = *request.shape;
  for (const Contender* at = request.contender; at != nullptr; at = at->parent) {
    Change& change = changes_[at];
    change.usage.AddTimes(shape.amounts, shape.kinds, allocations);
    auto* const counted =
        std::ranges::find(change.victims, shape.kinds, &std::pair<KindSet, int64_t>::first);
    if (counted == change.victims.end()) {
      change.victims.emplace_back(shape.kinds, victims);
    } else {
      counted->second += victims;
    }
  }
}

Quantities VictimSet::UsageOf(const Contender& contender) const {
  Quantities usage = contender.totals.usage() - contender.leaving + contender.preempting;
  if (const PendingPreemptions::Effect* const effect = pending_.EffectOn(contender))
    usage -= effect->of_later_ones;
  const auto change = changes_.find(&contender);
  return change == changes_.end() ? usage : usage + change->second.usage;
}

VictimSet::Shortage VictimSet::ShortageOf(const Contender& contender) const {
  const Shape& shape = *claimant_.shape;
  const Quantities usage = UsageOf(contender);
  Shortage shortage{
      IsBelowShare(contender, shape.kinds, usage, claimant_.leaf->settings.contention.threshold),
      true};
  for (const Kind kind : shape.kinds) {
    const int64_t lack = contender.fair_share[kind] - usage[kind];
    shortage.is_short &= 2 * lack >= shape.total[kind];
    shortage.stays_within &= lack >= shape.total[kind];
  }
  return shortage.is_short ? shortage : Shortage();
}

bool VictimSet::IsEntitled() {
  const Queue& leaf = *claimant_.leaf;
  const KindSet kinds = claimant_.shape->kinds;
  const Shortage of_leaf = triggers_.share ? ShortageOf(leaf) : Shortage();
  const Shortage of_user = triggers_.user_share ? ShortageOf(*claimant_.contender) : Shortage();
  absl::InlinedVector<const Queue*, 4> covered;
  mostly_covered_.clear();
  for (const Queue* queue = &leaf; triggers_.min && queue->parent != nullptr;
       queue = queue->parent) {
    const Quantities usage = UsageOf(*queue);
    if (!MinCovers(*queue, kinds, usage)) continue;
    covered.push_back(queue);
    const auto covers_half = [&](Kind kind) {
      return 2 * (queue->min[kind] - usage[kind]) >= claimant_.shape->total[kind];
    };
    bool mostly = true;
    for (const Kind kind : kinds & queue->min_kinds) mostly = mostly && covers_half(kind);
    if (mostly) mostly_covered_.push_back(queue);
  }
  if (of_leaf != leaf_ || of_user != user_ || covered != covered_) prices_.clear();
  leaf_ = of_leaf;
  user_ = of_user;
  covered_ = covered;
  return has_shortage() || triggers_.priority;
}

// Lag changes with no event, but may never reach what is waited for. So the looks thin out and
// stop.
void VictimSet::LookAgainForLag() {
  const absl::Duration steady_for = view_.now() - view_.demand_changed;
  if (steady_for < absl::Hours(30 * 24))
    next_of_age_ = std::min(next_of_age_, view_.now() + std::max(kLookAgainAfter, steady_for / 16));
}

// The victim's surplus may be what it is owed. And preemption answers a change of demand: long
// after one, a shortage is the order's own doing, which lag puts right unless the victim never
// ends.
bool VictimSet::LeavesItToLag(const Request& victim) {
  if (own_) return false;
  const double owed = BranchOf(claimant_, victim).owed_hours;
  const bool repays = owed < -kEvenHours && BranchOf(victim, claimant_).owed_hours > kEvenHours;
  const absl::Time short_since =
      claimant_.running == 0 ? claimant_.part->below_threshold.since() : absl::InfinitePast();
  const absl::Time settled = std::max(view_.demand_changed, short_since) + kTimeToSettle +
                             claimant_.leaf->settings.contention.share_after +
                             victim.leaf->settings.contention.min_runtime;
  if (!repays && (view_.now() < settled || std::max(owed, OwedHours(claimant_)) >= kWellOwedHours))
    return false;
  LookAgainForLag();
  return true;
}

// A leaf whose work keeps ending gives back its surplus anyway. So for an hour the claimant takes
// from it only work that has run at most twice as long as it has itself been short.
absl::Time VictimSet::OldestWorthTaking(const Request& victim) {
  const absl::Time now = view_.now();
  const bool by_leaf = victim.leaf != claimant_.leaf && claimant_.contender->is_user();
  const Part& part = *(by_leaf ? claimant_.part->parent : claimant_.part);
  const absl::Duration short_for = now - part.below_threshold.since();
  if (own_ || victim.leaf->last_finish + kTimeToSettle < now ||
      short_for >= claimant_.leaf->settings.contention.share_after + absl::Hours(1))
    return absl::InfinitePast();
  next_of_age_ = std::min(next_of_age_, now + kLookAgainAfter);
  return now - 2 * std::max(short_for, absl::Minutes(1));
}

Trigger VictimSet::TriggerAgainst(const Request& victim, bool gives_way) {
  const Queue& leaf = *victim.leaf;
  const KindSet kinds = victim.shape->kinds;
  if (!leaf.settings.contention.preemptible) return Trigger::kNone;
  if (victim.contender == claimant_.contender) {
    const bool lower = victim.app->facts.settings.priority < claimant_.app->facts.settings.priority;
    return triggers_.priority && lower ? Trigger::kPriority : Trigger::kNone;
  }
  const bool is_neighbour = &leaf == claimant_.leaf;
  if (is_neighbour && victim.contender->promoted) return Trigger::kNone;
  if (is_neighbour && claimant_.contender->promoted)
    return triggers_.priority ? Trigger::kPriority : Trigger::kNone;
  // A victim inside the queue whose min covers the claimant would bring that no nearer to it.
  if (!covered_.empty() && !IsWithin(leaf, *covered_.front()))
    return own_ || !MinCovers(leaf, kinds) ? Trigger::kMin : Trigger::kNone;
  if (!ShortageAgainst(victim).is_short) return Trigger::kNone;
  // It has nothing to give, whatever else is taken.
  const Contender& judged = *(is_neighbour ? victim.contender : victim.leaf);
  if (!own_ && !gives_way && !IsAboveShare(judged, kinds, judged.totals.usage()))
    return Trigger::kNone;
  return LeavesItToLag(victim) ? Trigger::kNone : Trigger::kShare;
}

const VictimSet::Price& VictimSet::AddPrice(const Request& request) {
  Price& price = prices_[&request];
  price.gives_way = ShortageAgainst(request).stays_within &&
                    request.shape->pool->nodes > claimant_.shape->pool->nodes;
  price.trigger = TriggerAgainst(request, price.gives_way);
  // The shares must have had the victim's own demand to go by.
  price.granted_by = std::min(view_.tables.now - request.leaf->settings.contention.min_runtime,
                              view_.shares.as_of());
  price.granted_since =
      price.trigger == Trigger::kShare ? OldestWorthTaking(request) : absl::InfinitePast();
  price.each_second = {2 * (request.app->facts.settings.priority +
                            (request.spec.driver ? int64_t{4} * limits::kPriority : 0)),
                       WeightedMeasure(request.shape->total, Policy::kDrf, 1, view_.tables.tree)};
  return price;
}

// Work that is larger than its share keeps a turn that it had to wait for, and is not taken twice.
bool VictimSet::IsOldEnough(const Allocation& allocation, const Price& price) {
  const Request& request = *allocation.request;
  absl::Duration safe_for = request.leaf->settings.contention.min_runtime;
  if (price.trigger == Trigger::kShare) {
    const bool is_neighbour = request.leaf == claimant_.leaf;
    const Terms* const terms = allocation.facts.terms.get();
    const bool was_taken =
        allocation.facts.attempt > 1 && request.progress.preempted > 0 &&
        (request.gang || IsAboveShare(*(is_neighbour ? request.contender : request.leaf),
                                      request.shape->kinds, request.shape->total));
    if (was_taken ||
        (terms != nullptr && (is_neighbour ? terms->turn_of_user : terms->turn_of_leaf)))
      safe_for = std::max(safe_for, LengthOfTurn(request));
  }
  const absl::Time of_age = allocation.facts.granted + safe_for;
  if (of_age > view_.now()) next_of_age_ = std::min(next_of_age_, of_age);
  return of_age <= view_.now() && allocation.facts.granted <= price.granted_by;
}

Harm VictimSet::HarmOf(const Allocation& allocation) {
  Harm harm = PriceOf(*allocation.request).each_second;
  // Among equals, one that has lost an attempt already goes last.
  if (allocation.facts.attempt > 1 && allocation.request->progress.preempted > 0) ++harm.rank;
  // With the extra second, the smaller of two that have only just started goes first.
  harm.work *= 1 + absl::ToDoubleSeconds(view_.tables.now - allocation.facts.granted);
  return harm;
}

absl::Span<Allocation* const> VictimSet::UnitOf(Allocation* const& victim) {
  if (!victim->request->gang) return {&victim, 1};
  const auto [at, is_new] = gangs_.try_emplace(victim->request);
  if (is_new) {
    at->second = view_.tables.allocations.Of(*victim->request);
    std::erase_if(at->second, [&](const Allocation* member) { return IsLeaving(*member); });
  }
  return at->second;
}

// `taken` allocations of the victim's request have just been taken.
bool VictimSet::MayFallBelowShare(const Request& victim, int64_t taken) {
  // A min covers most of the claimant.
  const Contender* const branch = BranchOf(claimant_, victim).owner;
  if (std::ranges::count(mostly_covered_, branch) > 0) return true;
  if (!ShortageAgainst(victim).stays_within) return false;
  // The victim's share can be had on other nodes, and the claimant's cannot.
  if (PriceOf(victim).gives_way) return true;
  // It is larger than its share, so it can only be taken whole.
  const Contender* at = victim.leaf == claimant_.leaf ? victim.contender : victim.leaf;
  const Shape& shape = *victim.shape;
  if (!IsAboveShare(*at, shape.kinds, shape.total)) return false;
  // That loses far more work than it gives back, so it is first given time to end.
  if (!own_ &&
      std::max(BranchOf(claimant_, victim).owed_hours, OwedHours(claimant_)) < kWellOwedHours) {
    LookAgainForLag();
    return false;
  }
  for (; !IsWithin(*claimant_.contender, *at); at = at->parent) {
    Quantities before = UsageOf(*at);
    before.AddTimes(shape.amounts, shape.kinds, taken);
    if (!IsAboveShare(*at, shape.kinds, before)) return false;
  }
  return true;
}

bool VictimSet::LeavesShort(const Request& victim, int64_t taken, bool desperate) {
  if (victim.contender == claimant_.contender || PriceOf(victim).trigger == Trigger::kPriority)
    return false;
  const bool ignores_shares = desperate && MayFallBelowShare(victim, taken);
  // How another leaf divides what it has is no reason to let it keep more than its share.
  const Contender* at = desperate && victim.leaf != claimant_.leaf ? victim.leaf : victim.contender;
  for (; !IsWithin(*claimant_.contender, *at); at = at->parent) {
    const Quantities usage = UsageOf(*at);
    const auto is_short = [&](KindSet kinds) {
      return MinCovers(*at, kinds, usage) || (!ignores_shares && IsBelowShare(*at, kinds, usage));
    };
    for (const auto& [kinds, victims] : changes_.at(at).victims) {
      if (victims > 0 && is_short(kinds)) return true;
    }
    const PendingPreemptions::Effect* const effect = pending_.EffectOn(*at);
    if (effect != nullptr && std::ranges::any_of(effect->earlier_victims, is_short)) return true;
  }
  return false;
}

void VictimSet::TakeAgain(Allocation& victim) {
  taken_.insert(KeyOf(victim));
  Shift(*victim.request, -std::ssize(UnitOf(&victim)), 1);
}

bool VictimSet::Take(Allocation& victim, bool desperate) {
  TakeAgain(victim);
  if (!LeavesShort(*victim.request, std::ssize(UnitOf(&victim)), desperate)) return true;
  PutBack(victim);
  return false;
}

void VictimSet::PutBack(Allocation& victim) {
  taken_.erase(KeyOf(victim));
  Shift(*victim.request, std::ssize(UnitOf(&victim)), -1);
}

}  // namespace fairshare
