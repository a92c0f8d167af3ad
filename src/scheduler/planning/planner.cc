#include "scheduler/planning/planner.h"

#include <algorithm>

#include "scheduler/holds/precedence.h"
#include "scheduler/planning/hold_rules.h"
#include "scheduler/planning/preemption_rules.h"

namespace fairshare {
namespace {

constexpr int64_t kWorkOfAnyPass = 8;
// What a grant, an ending or a submission pays for, in passes of each kind.
constexpr int64_t kHoldWorkPerChange = 100;
constexpr int64_t kPreemptionWorkPerChange = 200;
constexpr int kMovesOfAPass = 4;
// Passes that keep finding victims may take most of the loop, and others a hundredth.
constexpr int64_t kDiscountForFindingVictims = 64;

bool IsCoveredOnPath(const Queue& leaf, KindSet kinds) {
  for (const Queue* queue = &leaf; queue->parent != nullptr; queue = queue->parent) {
    if (MinCovers(*queue, kinds)) return true;
  }
  return false;
}

// Those from the pick on may yet fit.
void EndAt(std::vector<Place>& line, const Pick* pick) {
  if (pick != nullptr)
    line.erase(std::ranges::find(line, pick->request->group, &Place::group), line.end());
}

}  // namespace

void Planner::NoteNewDemand() {
  holds_.NoteChange();
  ++demand_version_;
  demand_changed_ = view_.now();
}

// With one simple shape and no holds, nothing can be passed over.
absl::Time Planner::NextOfHolds() const {
  const bool is_idle = holds_.by_id().empty() && (view_.tables.tree.root().totals.pending() == 0 ||
                                                  placer_.shapes().are_alike());
  return is_idle ? absl::InfiniteFuture() : of_holds_.next(Changes(), view_.now());
}

absl::Time Planner::NextOfPreemption() const {
  const bool is_idle = holds_.preempting() == 0 && (!view_.tables.tree.any_preempts() ||
                                                    view_.tables.tree.root().totals.pending() == 0);
  return is_idle ? absl::InfiniteFuture() : of_preemption_.next(Changes(), view_.now());
}

void Planner::PayForChanges() {
  const uint64_t changes = view_.ledger.changes();
  const auto unpaid = static_cast<int64_t>(changes - std::exchange(paid_changes_, changes));
  of_holds_.Earn(kHoldWorkPerChange * unpaid);
  of_preemption_.Earn(kPreemptionWorkPerChange * unpaid);
}

void Planner::CarryOutWhatIsDue() {
  has_planned_step_ = false;
  PayForChanges();
  held_starts_.StartAll();
  if (due_.empty()) return;
  const std::set<uint64_t> due = std::exchange(due_, {});
  if (std::ranges::none_of(due, [&](uint64_t id) { return holds_.by_id().contains(id); })) return;
  ReconsiderPreemptions();
  for (const uint64_t id : due) actions_.StopVictims(id);
  held_starts_.StartAll();
}

bool Planner::PlanBeforeGrant(const Pick& pick) {
  const absl::Time now = view_.now();
  const bool is_first = !std::exchange(has_planned_step_, true);
  const bool holds = (is_first && NextOfHolds() <= now) ||
                     (MayBeCollectedFrom(*pick.request) && of_holds_.may_begin(now));
  // The pick would otherwise be started only to be stopped.
  const bool preempts = is_first && NextOfPreemption() <= now;
  if (!holds && !preempts) return false;
  const uint64_t before = holds_.version() + view_.index.room_version();
  const uint64_t room_version = view_.index.room_version();
  if (holds) PlanHolds(&pick);
  if (preempts && view_.index.room_version() == room_version && !holds_.MayStart())
    PlanPreemptions(&pick);
  held_starts_.StartAll();
  return holds_.version() + view_.index.room_version() != before;
}

bool Planner::PlanWhenSettled() {
  const uint64_t room_version = view_.index.room_version();
  const uint64_t version = holds_.version();
  if (NextOfHolds() <= view_.now()) PlanHolds(nullptr);
  // Room that the holds have let go of must be handed out before anybody is preempted.
  if (view_.index.room_version() != room_version || holds_.MayStart()) return true;
  if (NextOfPreemption() <= view_.now()) PlanPreemptions(nullptr);
  return holds_.version() != version;
}

// Each has one turn a round, so that no request takes all the nodes that may be held.
void Planner::PlanHolds(const Pick* pick) {
  const int64_t began = work_;
  const uint64_t version = holds_.version();
  work_ += kWorkOfAnyPass;
  of_holds_.Begin(Changes());
  placer_.index().CatchUp();
  ReconsiderHolds(pick == nullptr ? nullptr : pick->node, work_ + Pace::kBudget);

  const auto shadows = [](const ShapeGroup& group) { return !group.unholdable; };
  const LineFilter filter{MayHoldMore, shadows, pick == nullptr ? nullptr : pick->request->group};
  std::vector<Place> line = Line(view_, filter, work_);
  for (const Place& place : line) {
    Part& part = *place.group->part;
    part.wanting_room.Note(IsBelowShare(*part.owner, part.kinds, part.owner->totals.usage()) ||
                               part.owner->totals.pending() > place.group->pending,
                           of_holds_.pass(), view_.now());
  }
  const auto is_overdue = [&](const Place& place) {
    return place.group != filter.always && IsOverdue(place.group->first(), view_.now());
  };
  std::ranges::stable_partition(line, is_overdue);
  EndAt(line, pick);
  std::erase_if(line,
                [&](const Place& place) { return place.group->hold_round == of_holds_.round(); });
  const int64_t most_work = work_ + Pace::kBudget;
  while (!line.empty() && work_ < most_work)
    std::erase_if(line,
                  [&](const Place& place) { return work_ < most_work && !TryToHold(place, pick); });
  if (pick != nullptr) of_holds_.WakeAt(view_.now());
  of_holds_.End(work_ - began, line.empty(), holds_.version() != version, view_.now());
}

// The newest go first when a queue holds too much.
void Planner::ReconsiderHolds(Node* hint, int64_t most_work) {
  std::vector<Hold*> plain;
  for (auto& [id, hold] : holds_.by_id()) {
    if (!hold.preempts()) plain.push_back(&hold);
  }
  // A few at each pass, in turn, are compared with other nodes.
  auto movers = std::ranges::upper_bound(plain, last_moved_, {}, &Hold::id);
  if (movers == plain.end()) movers = plain.begin();
  const int in_time = view_.now() >= moved_at_ + absl::Minutes(1) ? 1 : 0;
  const int moves = of_holds_.has_work_to_spare() ? kMovesOfAPass : in_time;
  const auto movers_end = movers + std::min<ptrdiff_t>(moves, plain.end() - movers);
  if (movers_end != movers) {
    last_moved_ = movers_end[-1]->id;
    moved_at_ = view_.now();
  }
  for (auto at = plain.end(); at != plain.begin();) {
    Hold& hold = **--at;
    const bool may_move = at >= movers && at < movers_end && work_ < most_work;
    Decision decision = ReconsiderHold(view_, hold, may_move, hint, work_);
    if (!actions_.Apply(hold, std::move(decision))) continue;
    if (may_move) hold.compared_at = view_.index.room_version();
    of_holds_.WakeAt(NextChangeOf(hold));
  }
}

// Returns whether it may have use for another turn.
bool Planner::TryToHold(const Place& place, const Pick* pick) {
  ShapeGroup& group = *place.group;
  Request* const request = FirstUnheld(group);
  Decision decision =
      request == nullptr ? Decision() : DecideHold(view_, *request, place.behind_own, pick, work_);
  of_holds_.WakeAt(decision.look_again);
  const bool unholdable =
      decision.why == Refusal::kNoNodes || (decision.action != Decision::kHold && group.unholdable);
  // The work behind it then has a turn.
  if (!std::exchange(group.unholdable, unholdable) && unholdable) of_holds_.WakeAt(view_.now());
  const Hold* const hold =
      request == nullptr ? nullptr : actions_.Apply(*request, std::move(decision));
  if (hold == nullptr) {
    group.hold_round = of_holds_.round();
    return false;
  }
  of_holds_.WakeAt(NextChangeOf(*hold));
  if (request->held < request->pending) return true;
  // Its next request has another place in the line.
  of_holds_.WakeAt(view_.now());
  return false;
}

PendingPreemptions Planner::ReconsiderPreemptions() {
  PendingPreemptions pending(view_);
  for (auto next = holds_.by_id().begin();
       holds_.preempting() > 0 && next != holds_.by_id().end();) {
    Hold& hold = (next++)->second;
    if (!hold.preempts()) continue;
    pending.Reach(hold);
    const int64_t count = hold.count;
    if (!actions_.Apply(hold, ReconsiderPreemption(view_, hold, pending, work_))) continue;
    if (hold.count != count) holds_.NoteChange();
    pending.Pass(hold);
  }
  return pending;
}

void Planner::NoteShortages(const std::vector<Place>& line) {
  for (const Place& place : line) {
    const Queue& leaf = *place.group->leaf;
    for (Part* part = place.group->part; part != nullptr && part->owner->queue == &leaf;
         part = part->parent) {
      const Contender& owner = *part->owner;
      part->below_threshold.Note(IsBelowShare(owner, part->kinds, owner.totals.usage(),
                                              leaf.settings.contention.threshold),
                                 of_preemption_.pass(), view_.now());
      if (!owner.is_user())
        part->below_min.Note(IsCoveredOnPath(leaf, part->kinds), of_preemption_.pass(),
                             view_.now());
    }
  }
}

void Planner::PlanPreemptions(const Pick* pick) {
  const int64_t began = work_;
  const uint64_t version = holds_.version();
  work_ += kWorkOfAnyPass;
  of_preemption_.Begin(Changes());
  if (shares_.history_moves()) demand_changed_ = view_.now();
  PendingPreemptions pending = ReconsiderPreemptions();
  const auto admits = [](const Contender& contender) {
    return !contender.queue->is_leaf() || contender.queue->settings.contention.preempts();
  };
  const auto shadows = [](const ShapeGroup& group) { return !group.no_victims; };
  std::vector<Place> line =
      Line(view_, {admits, shadows, pick == nullptr ? nullptr : pick->request->group}, work_);
  NoteShortages(line);
  EndAt(line, pick);
  // Looking over the preemptions under way must not be all that a pass gets to.
  const int64_t most_work =
      work_ + std::clamp(2 * (work_ - began), Pace::kBudget, 3 * Pace::kBudget);
  const uint64_t last_hold = holds_.last_id();
  bool finished = true;
  for (const Place& place :
       MayPreempt(view_.tables.nodes) ? absl::MakeConstSpan(line) : absl::Span<const Place>()) {
    ShapeGroup& group = *place.group;
    if (group.preemption_round == of_preemption_.round()) continue;
    while (work_ < most_work && TryToPreempt(group, pending)) {
    }
    finished &= group.preemption_round == of_preemption_.round();
  }
  if (pick != nullptr) of_preemption_.WakeAt(view_.now());
  const int64_t discount = holds_.last_id() == last_hold ? 1 : kDiscountForFindingVictims;
  of_preemption_.End((work_ - began) / discount, finished, holds_.version() != version,
                     view_.now());
}

void Planner::NoteFailedSearch(ShapeGroup& group, absl::Time look_again) {
  constexpr int kMostDoublings = 4;
  // The work behind it then has a turn.
  if (!group.no_victims) of_preemption_.WakeAt(view_.now());
  const int repeats =
      group.no_victims ? std::min(group.no_victims->repeats + 1, kMostDoublings) : 0;
  group.no_victims = {
      .repeats = repeats,
      .news = Changes(),
      .again_at_changes = view_.ledger.changes() + (group.shape->pool->nodes << repeats) / 8,
      .again_if_news = view_.now() + absl::Seconds(30) * (1 << repeats),
      .again = look_again};
}

bool Planner::IsWorthRepeating(const FailedSearch& search) {
  const bool has_news = search.news != Changes();
  const absl::Time again = has_news ? std::min(search.again, search.again_if_news) : search.again;
  if (again <= view_.now() || (has_news && view_.ledger.changes() >= search.again_at_changes))
    return true;
  of_preemption_.WakeAt(again);
  return false;
}

// Returns whether there may be more to preempt for.
bool Planner::TryToPreempt(ShapeGroup& group, PendingPreemptions& pending) {
  ++work_;
  if (group.no_victims && !IsWorthRepeating(*group.no_victims)) {
    group.preemption_round = of_preemption_.round();
    return false;
  }
  Request* const request =
      FirstRequest(group, [](const Request& one) { return NotPreemptedFor(one) > 0; });
  Decision decision = request == nullptr ? Decision()
                                         : DecidePreemption(view_, *request, demand_version_,
                                                            pending, view_.now(), work_);
  of_preemption_.WakeAt(decision.look_again);
  if (decision.why == Refusal::kNoNodes) {
    NoteFailedSearch(group, decision.look_again);
  } else {
    group.no_victims.reset();
  }
  if (request == nullptr || decision.action != Decision::kPreempt) {
    group.preemption_round = of_preemption_.round();
    return false;
  }
  request->comebacks = NextComebacks(*request, demand_version_);
  const Hold& hold = *actions_.Apply(*request, std::move(decision));
  pending.Pass(hold);
  // A victim may have no grace.
  due_.insert(hold.id);
  // Its victims may have made those of another hold needless.
  holds_.NoteChange();
  return true;
}

}  // namespace fairshare
