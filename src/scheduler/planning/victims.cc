#include "scheduler/planning/victims.h"

#include <algorithm>

#include "scheduler/holds/notices.h"
#include "scheduler/holds/precedence.h"

namespace fairshare {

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
  for (const Queue* queue = request.leaf; queue != nullptr; queue = queue->parent) {
    Change& change = changes_[queue];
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

Quantities VictimSet::UsageOf(const Queue& queue) const {
  Quantities usage = queue.totals.usage() - queue.leaving + queue.preempting;
  if (const PendingPreemptions::Effect* const effect = pending_.EffectOn(queue))
    usage -= effect->of_later_ones;
  const auto change = changes_.find(&queue);
  return change == changes_.end() ? usage : usage + change->second.usage;
}

bool VictimSet::IsEntitled() {
  const Queue& leaf = *claimant_.leaf;
  const KindSet kinds = claimant_.shape->kinds;
  const bool below_share = triggers_.share && IsBelowShare(leaf, kinds, UsageOf(leaf),
                                                           leaf.settings.contention.threshold);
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
  if (below_share != below_share_ || covered != covered_) terms_.clear();
  below_share_ = below_share;
  covered_ = covered;
  return has_shortage() || triggers_.priority;
}

Trigger VictimSet::TriggerAgainst(const Request& victim) const {
  const Queue& leaf = *victim.leaf;
  if (!leaf.settings.contention.preemptible) return Trigger::kNone;
  if (&leaf == claimant_.leaf) {
    const bool lower = victim.app->facts.settings.priority < claimant_.app->facts.settings.priority;
    return triggers_.priority && lower ? Trigger::kPriority : Trigger::kNone;
  }
  // A victim inside the queue whose min covers the hold would bring that no nearer to it.
  const bool by_min = !covered_.empty() && !IsWithin(leaf, *covered_.front());
  if (!by_min && !below_share_) return Trigger::kNone;
  // Its leaf has nothing to give, whatever else is taken.
  if (!own_ && (by_min ? MinCovers(leaf, victim.shape->kinds) : IsBelowShare(victim)))
    return Trigger::kNone;
  return by_min ? Trigger::kMin : Trigger::kShare;
}

const VictimSet::Terms& VictimSet::AddTerms(const Request& request) {
  Terms& terms = terms_[&request];
  terms.trigger = TriggerAgainst(request);
  // The shares must have had the victim's own demand to go by.
  terms.granted_by = std::min(view_.tables.now - request.leaf->settings.contention.min_runtime,
                              view_.shares.as_of());
  terms.each_second = {request.app->facts.settings.priority +
                           (request.spec.driver ? int64_t{4} * limits::kPriority : 0),
                       WeightedMeasure(request.shape->total, Policy::kDrf, 1, view_.tables.tree)};
  return terms;
}

void VictimSet::NoteTooYoung(const Allocation& allocation) {
  const absl::Time of_age =
      allocation.facts.granted + allocation.request->leaf->settings.contention.min_runtime;
  if (of_age > view_.tables.now) next_of_age_ = std::min(next_of_age_, of_age);
}

Harm VictimSet::HarmOf(const Allocation& allocation) {
  Harm harm = TermsOf(*allocation.request).each_second;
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

bool VictimSet::LeavesShort(const Queue& leaf, bool desperate) const {
  if (&leaf == claimant_.leaf) return false;
  const bool ignores_shares =
      desperate && std::ranges::count(mostly_covered_, &BranchOf(*claimant_.leaf, leaf)) > 0;
  for (const Queue* queue = &leaf; !IsWithin(*claimant_.leaf, *queue); queue = queue->parent) {
    const Quantities usage = UsageOf(*queue);
    const auto is_short = [&](KindSet kinds) {
      return MinCovers(*queue, kinds, usage) ||
             (!ignores_shares && IsBelowShare(*queue, kinds, usage));
    };
    for (const auto& [kinds, victims] : changes_.at(queue).victims) {
      if (victims > 0 && is_short(kinds)) return true;
    }
    const PendingPreemptions::Effect* const effect = pending_.EffectOn(*queue);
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
  if (!LeavesShort(*victim.request->leaf, desperate)) return true;
  PutBack(victim);
  return false;
}

void VictimSet::PutBack(Allocation& victim) {
  taken_.erase(KeyOf(victim));
  Shift(*victim.request, std::ssize(UnitOf(&victim)), -1);
}

}  // namespace fairshare
