#include "scheduler/planning/actions.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "scheduler/holds/notices.h"
#include "scheduler/planning/hold_rules.h"

namespace fairshare {

Hold* Actions::Apply(Request& request, Decision decision) {
  if (decision.action == Decision::kPreempt)
    return &Preempt(request, std::move(decision.preemption));
  if (decision.action != Decision::kHold) return nullptr;
  for (const Site& site : decision.outlook.sites) {
    for (const NodeHold& other : std::vector(site.node->holds)) {
      if (!other.hold->preempts() && !MayGoBefore(request, *other.hold, tables_.now))
        holds_.Drop(*other.hold);
    }
  }
  Hold& hold = holds_.Make(request, request.shape->members);
  hold.running_under_cap = decision.running_under_cap;

  hold.compared_at = placer_.index().room_version();
  Adopt(hold, std::move(decision));
  return &hold;
}

bool Actions::Apply(Hold& hold, Decision decision) {
  switch (decision.action) {
    case Decision::kNothing:
      return true;
    case Decision::kHold:
      Adopt(hold, std::move(decision));
      return true;
    case Decision::kPreempt:
      SpareOthers(hold, decision.preemption);
      holds_.SetCount(hold, decision.preemption.count);
      holds_.SetSites(hold, std::move(decision.preemption.sites));
      return true;
    case Decision::kLapse: {
      Queue& leaf = *hold.request->leaf;
      if (std::exchange(leaf.endless_before, tables_.now) != tables_.now) ++leaf.lapses;
      leaf.last_granted_at_lapse = tables_.allocations.last_id();
      break;
    }
    case Decision::kDrop:
      break;
  }
  holds_.Drop(hold);
  return false;
}

void Actions::Adopt(Hold& hold, Decision decision) {
  Outlook& outlook = decision.outlook;
  hold.collects |= decision.collects;
  hold.overdue |= IsOverdue(*hold.request, tables_.now);
  if (decision.running_under_cap > 0 && decision.running_under_cap < hold.running_under_cap) {
    hold.running_under_cap = decision.running_under_cap;
    hold.progressed = tables_.now;
  }
  if (!outlook.sites.empty()) holds_.SetSites(hold, std::move(outlook.sites));
  const bool has_gap = outlook.certain || outlook.gap > absl::ZeroDuration();
  holds_.SetGap(hold, has_gap ? tables_.now + outlook.gap : absl::InfinitePast(), outlook.certain,
                outlook.gap > hold.request->leaf->settings.contention.hold_limit);
}

Hold& Actions::Preempt(Request& request, Preemption plan) {
  // Its plain holds give way, first those on the same nodes.
  for (const Site& site : plan.sites) {
    const NodeHold* const plain = PlainHoldOn(*site.node);
    if (plain != nullptr && plain->hold->request == &request) holds_.Drop(*plain->hold);
  }
  for (size_t left = request.holds.size(); left > 0 && request.held + plan.count > request.pending;
       --left) {
    if (!request.holds[left - 1]->preempts()) holds_.Drop(*request.holds[left - 1]);
  }
  Hold& hold = holds_.Make(request, plan.count, plan.triggers);
  hold.yields = plan.yields;
  holds_.SetSites(hold, std::move(plan.sites));

  const auto grace_of = [](const Allocation& victim) {
    return victim.request->leaf->settings.contention.grace;
  };
  // Victims that are of use only together go together, so that none is stopped in vain.
  absl::Duration least_grace;
  for (const auto& [victim, trigger] : plan.victims) {
    if (hold.count == request.shape->members)
      least_grace = std::max(least_grace, grace_of(*victim));
  }
  const AppFacts& app = request.app->facts;
  std::set<absl::Time> deadlines;
  for (const auto& [victim, trigger] : plan.victims) {
    const absl::Time deadline = tables_.now + std::max(least_grace, grace_of(*victim));
    GiveNotice(tables_.changes, *victim,
               {.deadline = deadline,
                .claimant = app.id,
                .claimant_name = app.settings.name,
                .claimant_queue = app.queue,
                .trigger = trigger});
    hold.victims.push_back(victim->facts.id);
    deadlines.insert(deadline);
  }
  for (const absl::Time deadline : deadlines) {
    if (deadline > tables_.now) tables_.timers.Set({deadline, TimerKind::kGrace, hold.id});
  }
  return hold;
}

void Actions::SpareOthers(Hold& hold, const Preemption& plan) {
  absl::flat_hash_set<const Allocation*> kept;
  for (const auto& [victim, trigger] : plan.victims) kept.insert(victim);
  std::erase_if(hold.victims, [&](AllocationId id) {
    Allocation* const victim = tables_.allocations.Find(id);
    if (victim == nullptr || kept.contains(victim)) return victim == nullptr;
    // Another hold may have counted on its room.
    if (victim->under_notice()) holds_.NoteChange();
    Spare(tables_.changes, *victim, EndReason::kPreempted);
    return victim->facts.state != AllocationState::kStopping;
  });
}

void Actions::StopVictims(uint64_t hold) {
  const auto found = holds_.by_id().find(hold);
  if (found == holds_.by_id().end()) return;
  // Ending a victim may end other things, the hold among them.
  for (const AllocationId id : std::vector(found->second.victims)) {
    Allocation& victim = *tables_.allocations.Find(id);
    if (HasNotice(victim, EndReason::kPreempted) &&
        victim.facts.notice.get()->deadline <= tables_.now)
      executor_.Stop(victim, EndReason::kPreempted);
  }
}

}  // namespace fairshare
