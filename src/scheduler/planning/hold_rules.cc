#include "scheduler/planning/hold_rules.h"

#include <algorithm>

#include "base/limits.h"
#include "scheduler/holds/precedence.h"

namespace fairshare {
namespace {

// One whose share is in use by its own other work may still hold, if it is no further above it than
// this, or else once it is overdue.
constexpr double kAboutItsShare = 1.25;

Decision Refused(Refusal why, absl::Time look_again = absl::InfiniteFuture(),
                 const Contender* about = nullptr) {
  return {.why = why, .about = about, .look_again = look_again};
}

absl::Duration PatienceOf(const Queue& leaf) {
  constexpr int kMostDoublings = 5;
  return leaf.settings.contention.hold_limit * (1 << std::min(leaf.lapses, kMostDoublings));
}

// If so, nothing that waits below the queue can take room a piece at a time from under it.
bool IsSmallestIn(const Queue& queue, const Shape& shape) {
  return shape.simple && std::ranges::all_of(queue.parts, [&](const std::unique_ptr<Part>& part) {
           if ((part->kinds & shape.kinds).empty() ||
               (part->groups.empty() && part->children.empty()))
             return true;
           return shape.sketch.MayFitIn(
               (queue.has_apps ? part->groups.summary() : part->children.summary()).smallest);
         });
}

// If so, whatever is freed under the max or limit would do for it, on the nodes where that is
// freed.
bool IsSmallestUnder(const Bar& bar, const ShapeGroup& group) {
  const Shape& shape = *group.shape;
  if (bar.account == nullptr)
    return IsSmallestIn(*bar.queue, shape) &&
           (shape.pool->selector.empty() || bar.queue->totals.pending() == group.pending);
  return std::ranges::all_of(bar.account->limited, [&](const auto& entry) {
    const Shape& other = *entry.second->shape;
    return entry.second->pending == 0 ||
           (shape.total.FitsIn(other.total, shape.kinds) &&
            (shape.pool->selector.empty() || shape.pool == other.pool));
  });
}

// By what runs, whatever is held.
Bar FindBarOfUsage(const Request& request) {
  const Bar bar = FindLimitBar(*request.group);
  return bar ? bar : FindMaxBar(*request.leaf, *request.shape, MaxCheck::kDespiteHolds);
}

bool IsFirstHoldIn(const Contender& contender, const Request& request, const Hold* own) {
  return std::ranges::none_of(contender.holds, [&](const Hold* other) {
    return (own == nullptr || other->id < own->id) &&
           other->request->shape->pool == request.shape->pool &&
           other->request->shape->kinds == request.shape->kinds &&
           (!other->far || other->request->contender == request.contender);
  });
}

// The lowest contender on the path that has no right to this hold, or null. One that is not short
// may still have one hold for each pool, or its large work would never be the next to run.
const Contender* FindOneWithItsShare(const Request& request, const Hold* own, absl::Time now) {
  const KindSet kinds = request.shape->kinds;
  const bool is_overdue = IsOverdue(request, now);
  const double owed = OwedHours(request);
  for (const Contender* at = request.contender; at->parent != nullptr; at = at->parent) {
    const Quantities& usage = at->totals.usage();
    Quantities taken = usage + at->held;
    if (own != nullptr) taken -= request.shape->total;
    if (IsBelowShare(*at, kinds, taken) || MinCovers(*at, kinds, taken)) continue;
    // It is the others below it that must give way.
    if (at != request.contender && (owed > 0 || is_overdue)) break;
    if (!IsFirstHoldIn(*at, request, own)) return at;
    // Work in the gaps of a hold must not cost it its place.
    if (IsBelowShare(*at, kinds, usage) || (own != nullptr && at != request.contender)) continue;
    const bool is_passed_over =
        at != request.contender ||
        (request.running == 0 && at->totals.pending() > request.group->pending &&
         at->totals.running() > request.group->running);
    if (!is_passed_over || !(is_overdue || IsBelowShare(*at, kinds, usage, kAboutItsShare)))
      return at;
  }
  return nullptr;
}

bool IsGuaranteed(const Request& request) {
  for (const Contender* at = request.contender; at != nullptr; at = at->parent) {
    if (MinCovers(*at, request.shape->kinds)) return true;
  }
  return false;
}

// Where the sizes of jobs leave no way to pay both, the one that is owed less gives way.
bool YieldsToCreditor(const Request& request, double owed) {
  for (const Part* part = request.part; part->parent != nullptr; part = part->parent) {
    if (part->owed_hours > -kDeepDebtHours || part->owner->is_user()) continue;
    for (const Queue* const sibling : part->owner->parent->children) {
      for (const std::unique_ptr<Part>& other : sibling->parts) {
        if (other->kinds == part->kinds && other->owed_hours > owed &&
            (sibling->regions & request.contender->regions) != 0)
          return true;
      }
    }
  }
  return false;
}

// Unless it asks for no more than its share, or it would otherwise preempt.
bool Rests(const Request& request, absl::Time now) {
  const Contender& contender = *request.contender;
  const Kind kind = request.part->main_kind;
  const Queue* root = request.leaf;
  while (root->parent != nullptr) root = root->parent;
  return contender.rests_until > now && contender.fair_share[kind] < root->fair_share[kind] &&
         contender.totals.demand()[kind] > contender.fair_share[kind] &&
         request.leaf->settings.contention.share_after == absl::InfiniteDuration();
}

Decision HoldUnder(const PlanningView& view, const Request& request, const Bar& bar,
                   int64_t& work) {
  const Opening opening = OpeningUnder(view, request, bar, work);
  return {.action = Decision::kHold,
          .outlook = {.possible = true,
                      .wait = opening.wait,
                      .gap = opening.gap,
                      .certain = opening.certain},
          .running_under_cap =
              (bar.account != nullptr ? bar.account->totals : bar.queue->totals).running()};
}

// It holds its part of the max or limit, and nodes only once it has that.
Decision DecideUnder(const PlanningView& view, const Request& request, const Bar& bar,
                     int64_t& work) {
  const Queue& leaf = *request.leaf;
  if (!bar.kind || IsSmallestUnder(bar, *request.group)) return Refused(Refusal::kNeedless);
  if (!(bar.account != nullptr ? bar.account->holds : bar.queue->holds).empty())
    return Refused(Refusal::kCapIsHeld);
  // After a lapse the others get their turn, and it takes a cluster that moves to try again.
  if (leaf.endless_before + PatienceOf(leaf) > view.now() ||
      leaf.last_granted_at_lapse == view.tables.allocations.last_id() ||
      IsFullOfEndlessWork(view, request, bar, work))
    return Refused(Refusal::kNoNodes);
  return HoldUnder(view, request, bar, work);
}

bool MayCollectFrom(const Request& request, const Request& debtor) {
  if (request.contender == debtor.contender || OwedHours(request) < kCollectedHours) return false;
  const Part& own = BranchOf(request, debtor);
  const Part& other = BranchOf(debtor, request);
  if (own.owed_hours < kCollectedHours || other.owed_hours > -kEvenHours ||
      MinCovers(*other.owner, other.kinds))
    return false;
  Quantities collecting;
  for (const Hold* const hold : own.owner->holds) {
    if (hold->collects) collecting += hold->request->shape->total;
  }
  return IsBelowShare(*own.owner, own.kinds, collecting);
}

// Not possible if it has no right to the node that is about to be granted, or would wait long
// there.
Outlook Collect(const PlanningView& view, const Request& request, const Pick* pick, int64_t& work) {
  if (pick == nullptr || !MayCollectFrom(request, *pick->request) ||
      FindBar(*request.group, view.now()))
    return {};
  Outlook outlook =
      Forecast(view, request, nullptr, work)
          .Best({.hint = pick->node, .displaces = Forecast::Scope::kOutranked, .needs_hint = true});
  const bool has_other_turns = request.pending - request.held > request.shape->members;
  return has_other_turns ||
                 outlook.wait <= kPatienceOfCreditors * request.leaf->settings.contention.hold_limit
             ? outlook
             : Outlook();
}

Outlook Sooner(const PlanningView& view, const Hold& hold, Forecast& forecast,
               const Outlook& current, Node* hint) {
  // A node that has not gained room since it was last compared has become no sooner.
  std::optional<std::vector<Node*>> gainers;
  if (hold.count == 1) gainers = view.index.GainersSince(hold.compared_at);
  // Work may have been let in on the strength of a start that is certain.
  const bool only_certain = current.certain && !hold.far;
  // Moving lets go of the room that a gang has gathered, so it does not for a small gain.
  Outlook to_beat = current;
  if (hold.count > 1) to_beat.wait /= 2;
  Outlook sooner = forecast.Best(
      {.hint = hint, .only = gainers ? &*gainers : nullptr, .only_certain = only_certain}, to_beat);
  return sooner.sites.empty() ? current : sooner;
}

}  // namespace

bool IsOverdue(const Request& request, absl::Time now) {
  const Allocation* const last = request.app->newest;
  const absl::Time served =
      last != nullptr && last->request == &request ? last->facts.granted : absl::InfinitePast();
  return request.running == 0 && now >= std::max(request.waiting_since, served) + absl::Hours(24);
}

bool MayBeCollectedFrom(const Request& request) {
  for (const Part* part = request.part; part != nullptr; part = part->parent) {
    if (part->owed_hours < -kWellOwedHours) return true;
  }
  return false;
}

bool MayHoldMore(const Contender& contender) {
  if (!contender.has_apps) return true;
  const Quantities taken = contender.totals.usage() + contender.held;
  return std::ranges::any_of(contender.parts, [&](const std::unique_ptr<Part>& part) {
    if (IsBelowShare(contender, part->kinds, taken) || MinCovers(contender, part->kinds, taken) ||
        std::max(part->owed_hours, OwedHours(*part)) >= kCollectedHours)
      return true;
    uint64_t unheld = part->entry.linked() ? part->entry.summary().marks & WaitingSummary::kPools
                                           : WaitingSummary::kPools;
    for (const Hold* const hold : contender.holds) {
      const Shape& shape = *hold->request->shape;
      if (shape.kinds == part->kinds) unheld &= ~shape.pool->bit;
      if (unheld == 0) break;
    }
    return unheld != 0;
  });
}

Decision MayHold(const PlanningView& view, const Request& request, bool behind_own) {
  const absl::Time now = view.now();
  const absl::Duration hold_after = request.leaf->settings.contention.hold_after;
  if (hold_after == absl::InfiniteDuration()) return Refused(Refusal::kOff);
  if (behind_own) return Refused(Refusal::kBehindOwn);
  if (!FindBar(*request.group, now) && IsSmallestIn(view.tables.tree.root(), *request.shape) &&
      (view.holds.by_id().empty() || OwedHours(request) < kWellOwedHours))
    return Refused(Refusal::kNeedless);
  if (const Contender* const full = FindOneWithItsShare(request, nullptr, now))
    return Refused(Refusal::kHasShare, absl::InfiniteFuture(), full);
  if (!IsGuaranteed(request)) {
    const double owed = OwedHours(request);
    // A debt that its other work keeps up, by taking room that nobody else can use, is never
    // repaid.
    const bool is_stuck = IsOverdue(request, now) && request.contender->totals.running() > 0;
    if ((owed < -kEvenHours || YieldsToCreditor(request, owed)) && !is_stuck)
      return Refused(Refusal::kRepaying);
    if (owed < kWellOwedHours && Rests(request, now)) return Refused(Refusal::kResting);
  }
  const absl::Time wanting_since = request.part->wanting_room.since();
  if (const absl::Time due =
          (wanting_since <= now ? wanting_since : request.waiting_since) + hold_after;
      due > now)
    return Refused(Refusal::kTooSoon, due);
  if (view.holds.by_id().size() >= limits::kHolds ||
      (request.contender->is_user() && request.contender->holds.size() >= limits::of_user::kHolds))
    return Refused(Refusal::kTooMany);
  return {.action = Decision::kHold};
}

Decision DecideHold(const PlanningView& view, const Request& request, bool behind_own,
                    const Pick* pick, int64_t& work) {
  work += 2;
  Node* const hint = pick == nullptr ? nullptr : pick->node;
  Decision decision = MayHold(view, request, behind_own);
  const bool is_for_lag_alone = decision.action == Decision::kHold ||
                                decision.why == Refusal::kNeedless ||
                                decision.why == Refusal::kHasShare;
  if (is_for_lag_alone) {
    if (Outlook outlook = Collect(view, request, pick, work); outlook.possible)
      return {.action = Decision::kHold, .outlook = std::move(outlook), .collects = true};
  }
  if (decision.action != Decision::kHold) return decision;
  if (const Bar bar = FindBar(*request.group, view.now()))
    return DecideUnder(view, request, bar, work);
  Forecast forecast(view, request, nullptr, work);
  decision.outlook = forecast.Best({.hint = hint});
  if (forecast.met_outranked()) {
    // It takes another's place only to gain much by it.
    Outlook to_beat = decision.outlook;
    to_beat.wait = to_beat.wait / 2 - absl::Nanoseconds(1);
    Outlook displacing =
        forecast.Best({.hint = hint, .displaces = Forecast::Scope::kOutranked}, to_beat);
    if (displacing.IsSoonerThan(to_beat)) decision.outlook = std::move(displacing);
  }
  return decision.outlook.possible ? decision : Refused(Refusal::kNoNodes);
}

Decision ReconsiderHold(const PlanningView& view, const Hold& hold, bool may_move, Node* hint,
                        int64_t& work) {
  const Request& request = *hold.request;
  const ContentionRules& rules = request.leaf->settings.contention;
  const absl::Time now = view.now();
  work += 2;
  const bool collects = hold.collects && OwedHours(request) > 0;
  if (!request.group->viable || rules.hold_after == absl::InfiniteDuration() ||
      (!collects && !hold.overdue && FindOneWithItsShare(request, &hold, now) != nullptr))
    return {.action = Decision::kDrop};
  Decision decision{.action = Decision::kHold};
  const Bar bar = FindBarOfUsage(request);
  if (bar && !bar.kind) return {.action = Decision::kDrop};
  may_move &= !collects && hold.compared_at != view.index.room_version();
  if (!bar && !hold.sites.empty() && !hold.touched && !may_move && NextChangeOf(hold) > now)
    return {};

  Forecast forecast(view, request, &hold, work);
  if (bar) {
    decision = HoldUnder(view, request, bar, work);
    if (decision.running_under_cap < hold.running_under_cap) return decision;
  } else {
    decision.outlook = forecast.Current();
    if (!decision.outlook.possible) {
      decision.outlook = forecast.Best({.hint = hint});
    } else if (may_move) {
      decision.outlook = Sooner(view, hold, forecast, decision.outlook, hint);
    }
    if (!decision.outlook.possible) return {.action = Decision::kDrop};
  }
  const bool is_stuck = !decision.outlook.certain && decision.outlook.gap == absl::ZeroDuration() &&
                        LapseOf(hold) <= now;
  if (is_stuck) return {.action = Decision::kLapse};
  return decision;
}

absl::Time NextChangeOf(const Hold& hold) {
  return hold.far ? hold.gap_ends - hold.request->leaf->settings.contention.hold_limit
                  : LapseOf(hold);
}

absl::Time LapseOf(const Hold& hold) {
  if (hold.preempts() || hold.certain) return absl::InfiniteFuture();
  return std::max(hold.progressed, hold.gap_ends) + PatienceOf(*hold.request->leaf);
}

}  // namespace fairshare
