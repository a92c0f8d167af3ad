#include "scheduler/planning/planner.h"

#include <algorithm>
#include <utility>

#include "scheduler/accounting/keys.h"
#include "scheduler/planning/hold_plan.h"
#include "scheduler/planning/line.h"
#include "scheduler/planning/preemption.h"

namespace fairshare {
namespace {

constexpr int64_t kWorkOfAnyPass = 8;
constexpr int64_t kWorkOfASliceOfShares = 2000;

void Clock(absl::Time& since, bool is_short, bool was_seen, absl::Time now) {
  if (!is_short || !was_seen) since = absl::InfiniteFuture();
  if (is_short) since = std::min(since, now);
}

void ClockShortages(const PlanningContext& context, const std::vector<Request*>& line) {
  const uint64_t pass = ++context.pacing.count;
  for (const Request* const request : line) {
    Shortage& shortage = request->part->shortage;
    const uint64_t seen = std::exchange(shortage.pass, pass);
    if (seen == pass) continue;
    const Queue& leaf = *request->leaf;
    const KindSet kinds = request->shape->kinds;
    bool covered = false;
    for (const Queue* queue = &leaf; queue->parent != nullptr; queue = queue->parent)
      covered = covered || MinCovers(*queue, kinds);
    const Quantities& usage = leaf.totals.usage();
    Clock(shortage.of_share, IsBelowShare(leaf, kinds, usage), seen + 1 == pass, context.now());
    Clock(shortage.of_threshold,
          IsBelowShare(leaf, kinds, usage, leaf.settings.contention.threshold), seen + 1 == pass,
          context.now());
    Clock(shortage.of_min, covered, seen + 1 == pass, context.now());
  }
}

auto MarkOf(const PlanningContext& context) {
  return std::pair(context.holds.version(), context.tables.allocations.last_id());
}

int64_t WorkOfLine(const PlanningContext& context, const std::vector<Request*>& line) {
  return kWorkOfAnyPass + std::ssize(line) + std::ssize(context.tables.tree.queues()) / 16;
}

}  // namespace

bool Planner::PlanBeforeGrant(const Pick& pick) {
  if (pacing_.grant_rest.until() > context_.now() ||
      pacing_.before_grants.allowed_from() > context_.now())
    return false;
  if (std::exchange(pacing_.gap_at, context_.now()) != context_.now())
    pacing_.gap = pacing_.to_skip = 0;
  if (pacing_.to_skip-- > 0) return false;

  context_.shares.CatchUp();
  const auto before = MarkOf(context_);
  const std::vector<Request*> line = Line(context_.view);
  ClockShortages(context_, line);
  const int64_t work = WorkOfLine(context_, line) + PlanHolds(context_, line, &pick);
  pacing_.before_grants.Spend(work, context_.now());
  if (pacing_.gap == 0)
    pacing_.grant_rest.After(work, context_.holds.by_id().empty(), context_.now());
  const bool changed = MarkOf(context_) != before;
  pacing_.to_skip = pacing_.gap;
  if (!changed)
    pacing_.gap = std::min<int64_t>(2 * pacing_.gap + 1, std::numeric_limits<int32_t>::max());
  return changed;
}

bool Planner::PlanWhenSettled() {
  if (next_pass() > context_.now()) return false;
  pacing_.wake = pacing_.next_eviction = absl::InfiniteFuture();
  int64_t work = 0;
  if (!context_.shares.fresh() && context_.tables.tree.root().totals.pending() > 0) {
    context_.shares.Earn(ShareKeeper::kSlice);
    context_.shares.CatchUp();
    if (!context_.shares.fresh()) {
      work += kWorkOfASliceOfShares;
      pacing_.wake = context_.now();
    }
  }
  const auto before = MarkOf(context_);
  const uint64_t room_version = context_.placer.index().room_version();
  context_.holds.set_stale(false);
  const std::vector<Request*> line = Line(context_.view);
  ClockShortages(context_, line);
  work += WorkOfLine(context_, line) + PlanHolds(context_, line, nullptr);
  // Room that the holds have let go of must be handed out before anybody is preempted.
  const bool unsettled =
      context_.holds.stale() || context_.placer.index().room_version() != room_version;
  if (!unsettled) work += PlanPreemptions(context_, line);
  context_.holds.set_stale(unsettled);
  for (const auto& [id, hold] : context_.holds.by_id())
    pacing_.wake = std::min(pacing_.wake, LapseOf(hold));
  pacing_.when_settled.Spend(work, context_.now());
  pacing_.settled_rest.After(
      work, !unsettled && context_.holds.by_id().empty() && pacing_.wake == absl::InfiniteFuture(),
      context_.now());
  return unsettled || MarkOf(context_) != before || !pacing_.due.empty();
}

void Planner::NoteNewDemand() {
  context_.holds.NoteChange();
  ++pacing_.demand_version;
  pacing_.settled_rest = pacing_.grant_rest = {};
}

void Planner::NoteNewApp() {
  constexpr int64_t kWorkPerApp = 10;
  pacing_.when_settled.Earn(kWorkPerApp);
  NoteNewDemand();
}

void Planner::CarryOutWhatIsDue() {
  if (context_.view.ledger.shares_stale()) context_.holds.NoteChange();
  StartHeld(context_);
  if (!pacing_.due.empty()) StopVictims(context_);
}

absl::Time Planner::NextPass(absl::Time wake) const {
  if (context_.holds.stale())
    wake = std::min(wake, std::max(context_.now(), pacing_.settled_rest.until()));
  return std::max(wake, pacing_.when_settled.allowed_from());
}

}  // namespace fairshare
