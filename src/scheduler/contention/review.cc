#include "scheduler/contention/review.h"

#include <algorithm>
#include <utility>

#include "scheduler/contention/holds.h"
#include "scheduler/contention/line.h"
#include "scheduler/contention/preemption.h"
#include "scheduler/tree/keys.h"

namespace fairshare {

namespace {

constexpr int64_t kWorkOfAnyReview = 8;
constexpr int64_t kWorkOfASliceOfShares = 2000;

void Clock(absl::Time& since, bool is_short, bool was_seen, absl::Time now) {
  if (!is_short || !was_seen) since = absl::InfiniteFuture();
  if (is_short) since = std::min(since, now);
}

void ClockShortages(State& state, const std::vector<Request*>& line) {
  const uint64_t review = ++state.reviews.count;
  for (const Request* const request : line) {
    Shortage& shortage = request->part->shortage;
    const uint64_t seen = std::exchange(shortage.review, review);
    if (seen == review) continue;
    const Queue& leaf = *request->leaf;
    const KindSet kinds = request->shape->kinds;
    bool covered = false;
    for (const Queue* queue = &leaf; queue->parent != nullptr; queue = queue->parent)
      covered = covered || MinCovers(*queue, kinds);
    const Quantities& usage = leaf.totals.usage();
    Clock(shortage.of_share, IsBelowShare(leaf, kinds, usage), seen + 1 == review, state.now);
    Clock(shortage.of_threshold,
          IsBelowShare(leaf, kinds, usage, leaf.settings.contention.threshold), seen + 1 == review,
          state.now);
    Clock(shortage.of_min, covered, seen + 1 == review, state.now);
  }
}

auto MarkOf(const State& state) {
  return std::pair(state.claims.version, state.allocations.last_id());
}

int64_t WorkOfLine(const State& state, const std::vector<Request*>& line) {
  return kWorkOfAnyReview + std::ssize(line) + std::ssize(state.tree.queues()) / 16;
}

}  // namespace

bool ReviewBeforeGrant(State& state, const Pick& pick) {
  Reviews& reviews = state.reviews;
  if (reviews.grant_rest.until() > state.now || reviews.before_grants.allowed_from() > state.now)
    return false;
  if (std::exchange(reviews.gap_at, state.now) != state.now) reviews.gap = reviews.to_skip = 0;
  if (reviews.to_skip-- > 0) return false;

  state.shares.CatchUp();
  const auto before = MarkOf(state);
  const std::vector<Request*> line = Line(state);
  ClockShortages(state, line);
  const int64_t work = WorkOfLine(state, line) + ReviewHolds(state, line, &pick);
  reviews.before_grants.Spend(work, state.now);
  if (reviews.gap == 0) reviews.grant_rest.After(work, state.claims.by_id.empty(), state.now);
  const bool changed = MarkOf(state) != before;
  reviews.to_skip = reviews.gap;
  if (!changed)
    reviews.gap = std::min<int64_t>(2 * reviews.gap + 1, std::numeric_limits<int32_t>::max());
  return changed;
}

bool ReviewWhenSettled(State& state) {
  Reviews& reviews = state.reviews;
  if (NextReview(state) > state.now) return false;
  reviews.wake = reviews.next_eviction = absl::InfiniteFuture();
  int64_t work = 0;
  if (!state.shares.fresh() && state.tree.root().totals.pending() > 0) {
    state.shares.Earn(ShareKeeper::kSlice);
    state.shares.CatchUp();
    if (!state.shares.fresh()) {
      work += kWorkOfASliceOfShares;
      reviews.wake = state.now;
    }
  }
  const auto before = MarkOf(state);
  const uint64_t room_version = state.node_index.room_version();
  reviews.dirty = false;
  const std::vector<Request*> line = Line(state);
  ClockShortages(state, line);
  work += WorkOfLine(state, line) + ReviewHolds(state, line, nullptr);
  // Room that the holds have let go of must be handed out before anybody is preempted.
  const bool unsettled = reviews.dirty || state.node_index.room_version() != room_version;
  if (!unsettled) work += ReviewPreemption(state, line);
  reviews.dirty = unsettled;
  for (const auto& [id, claim] : state.claims.by_id)
    reviews.wake = std::min(reviews.wake, LapseOf(claim));
  reviews.when_settled.Spend(work, state.now);
  reviews.settled_rest.After(
      work, !unsettled && state.claims.by_id.empty() && reviews.wake == absl::InfiniteFuture(),
      state.now);
  return unsettled || MarkOf(state) != before || !state.claims.due.empty();
}

absl::Time NextReview(const State& state) {
  return state.reviews.next(state.reviews.wake, state.now);
}

absl::Time NextUpheaval(const State& state) {
  const Reviews& reviews = state.reviews;
  return std::min(state.work_timers.next(), reviews.next(reviews.next_eviction, state.now));
}

}  // namespace fairshare
