#include "scheduler/contention/holds.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/limits.h"
#include "scheduler/contention/backfill.h"
#include "scheduler/contention/claims.h"
#include "scheduler/contention/forecast.h"
#include "scheduler/contention/precedence.h"
#include "scheduler/limits/bars.h"
#include "scheduler/placement/room.h"

namespace fairshare {

namespace {

constexpr int64_t kMostWorkOfAReview = 20'000;
constexpr int kMovesOfAReview = 4;
constexpr int kMostDoublings = 5;
constexpr int64_t kPartsOfTheCluster = 10;

absl::Duration PatienceOf(const Queue& leaf) {
  return leaf.settings.contention.hold_limit * (1 << std::min(leaf.lapses, kMostDoublings));
}

// If so, nothing that waits below the queue can take room a piece at a time from under it.
bool IsSmallestIn(const Queue& queue, const Shape& shape) {
  return shape.simple && std::ranges::all_of(queue.parts, [&](const std::unique_ptr<Part>& part) {
           if ((part->kinds & shape.kinds).empty() ||
               (part->groups.empty() && part->children.empty()))
             return true;
           return shape.sketch.MayFitIn(
               (queue.is_leaf() ? part->groups.summary() : part->children.summary()).smallest);
         });
}

bool HasSomeOfEachKind(const Node& node, const Shape& shape) {
  return (Unused(node).Kinds() & shape.kinds) == shape.kinds;
}

class HoldReview {
 public:
  HoldReview(State& state, const Pick* pick) : state_(state), claims_(state.claims), pick_(pick) {}

  int64_t Run(const std::vector<Request*>& line) && {
    const int64_t visits = state_.placer.siting().visits();
    ReviewThoseThereAre();
    // Each has one turn a round, so that no request takes all that may be held or backfilled.
    std::vector<Request*> round = line;
    for (bool first = true; !round.empty() && work_ < kMostWorkOfAReview; first = false)
      round = GiveTurns(round, first);
    return work_ + state_.placer.siting().visits() - visits;
  }

 private:
  Node* hint() const { return pick_ == nullptr ? nullptr : pick_->node; }

  void ReviewThoseThereAre() {
    std::vector<Claim*> plain;
    for (auto& [id, claim] : claims_.by_id) {
      if (!claim.seizes()) plain.push_back(&claim);
    }
    // The newest go first when a queue holds too much.
    for (size_t left = plain.size(); left > 0; --left) {
      if (!Keep(*plain[left - 1])) DropClaim(state_, *plain[left - 1]);
    }
    if (claims_.lead != nullptr) MoveIfSooner(*claims_.lead);
    if (pick_ != nullptr) return;
    auto next = claims_.by_id.upper_bound(std::exchange(state_.reviews.last_moved, 0));
    for (int moves = 0; next != claims_.by_id.end() && moves < kMovesOfAReview; ++next, ++moves) {
      if (!next->second.seizes() && &next->second != claims_.lead) MoveIfSooner(next->second);
      if (moves + 1 == kMovesOfAReview) state_.reviews.last_moved = next->first;
    }
  }

  bool IsStillOwed(const Claim& claim) const {
    const Request& request = *claim.request;
    const Queue& leaf = *request.leaf;
    if (!request.group->viable || FindLimitBar(*request.group, MaxCheck::kNow).account != nullptr ||
        leaf.settings.contention.hold_after == absl::InfiniteDuration())
      return false;
    if (&claim == claims_.lead) return request.running == 0 || IsBelowShare(request);
    return FitsInTheTenth({}, request.shape->kinds) &&
           IsBelowShare(leaf, request.shape->kinds,
                        leaf.totals.usage() + leaf.claimed - request.shape->total);
  }

  bool Keep(Claim& claim) {
    ++work_;
    if (!IsStillOwed(claim)) return false;
    const Request& request = *claim.request;
    if (const Queue* const barring =
            FindMaxBar(*request.leaf, *request.shape, MaxCheck::kDespiteClaims).queue) {
      if (!claim.sites.empty()) return false;
      if (barring->totals.running() < claim.running_under_max) {
        claim.progressed = state_.now;
        claim.running_under_max = barring->totals.running();
      }
    } else {
      Forecast forecast(state_, request, &claim, work_);
      Outlook outlook = forecast.Current();
      if (!outlook.possible) outlook = forecast.Best({});
      if (!outlook.possible) return false;
      Adopt(claim, std::move(outlook));
    }
    if (LapseOf(claim) > state_.now) return true;
    Queue& leaf = *request.leaf;
    if (std::exchange(leaf.endless_before, state_.now) != state_.now) ++leaf.lapses;
    leaf.last_granted_at_lapse = state_.allocations.last_id();
    return false;
  }

  void Adopt(Claim& claim, Outlook outlook) {
    claim.starts_by = outlook.starts_by;
    if (!outlook.sites.empty()) SetSites(state_, claim, std::move(outlook.sites));
  }

  // After Keep, which has worked out when it starts where it is.
  void MoveIfSooner(Claim& claim) {
    const bool known = claim.starts_by != absl::InfiniteFuture();
    // A start that is known is bettered only by work that ends early.
    if (claim.sites.empty() || (known && claim.compared_at == state_.node_index.room_version()))
      return;
    Forecast forecast(state_, *claim.request, &claim, work_);
    Outlook current = known ? Outlook{.possible = true,
                                      .starts_by = claim.starts_by,
                                      .wait = claim.starts_by - state_.now}
                            : forecast.Current();
    // Work may have been let in on the strength of a known start.
    Adopt(claim, forecast.Best({.hint = hint(), .only_known = known}, std::move(current)));
    claim.compared_at = state_.node_index.room_version();
  }

  // Returns those that may have use for another turn.
  std::vector<Request*> GiveTurns(const std::vector<Request*>& round, bool first) {
    std::vector<Request*> again;
    ahead_.clear();
    for (Request* const request : round) {
      if (++work_ > kMostWorkOfAReview || (pick_ != nullptr && request == pick_->request)) break;
      if (request->pending == 0 || FindLimitBar(*request->group, MaxCheck::kNow).account != nullptr)
        continue;
      if (Fits(*request)) break;
      if (first && claims_.lead == nullptr) Promote(*request);
      if (backfill_.TryGrant(*request) || TryHold(*request)) again.push_back(request);
      past_lead_ |= claims_.lead != nullptr && claims_.lead->request == request;
      if (!request->claims.empty())
        ahead_[request->leaf].AddTimes(request->shape->amounts, request->shape->kinds,
                                       request->pending - request->claimed);
    }
    return again;
  }

  bool Fits(const Request& request) {
    return FindMaxBar(*request.leaf, *request.shape, MaxCheck::kNow).queue == nullptr &&
           !state_.placer.siting().Find(request).empty();
  }

  void Promote(const Request& request) {
    const auto plain = std::ranges::find_if_not(request.claims, &Claim::seizes);
    if (plain != request.claims.end()) claims_.lead = *plain;
  }

  bool FitsInTheTenth(Quantities more, KindSet kinds) const {
    more += claims_.plain_need;
    if (claims_.lead != nullptr) more -= claims_.lead->request->shape->total;
    for (const Kind kind : kinds) {
      if (more[kind] >= state_.capacity[kind] / kPartsOfTheCluster) return false;
    }
    return true;
  }

  bool HasWaited(absl::Time since, const Queue& leaf) {
    const absl::Time due = since + leaf.settings.contention.hold_after;
    if (due > state_.now) state_.reviews.wake = std::min(state_.reviews.wake, due);
    return due <= state_.now;
  }

  bool IsOwed(const Request& request, bool leads) {
    const Queue& leaf = *request.leaf;
    Quantities usage = leaf.totals.usage();
    if (!leads) usage += leaf.claimed + ahead_[&leaf];
    if (IsBelowShare(leaf, request.shape->kinds, usage) &&
        HasWaited(request.part->shortage.of_share, leaf))
      return true;
    // Later work from its own leaf would otherwise keep the leaf at its share, and it waiting.
    return leads && pick_ != nullptr && pick_->request->leaf == &leaf && request.running == 0 &&
           HasWaited(request.waiting_since, leaf);
  }

  bool TryHold(Request& request) {
    const Shape& shape = *request.shape;
    if (request.claimed + shape.members > std::min(request.pending, RoomInLimits(*request.group)) ||
        claims_.by_id.size() >= limits::kHolds)
      return false;
    const bool leads =
        request.claims.empty() &&
        (claims_.lead == nullptr || (!past_lead_ && Outranks(request, *claims_.lead)));
    if (!IsOwed(request, leads) || (!leads && !FitsInTheTenth(shape.total, shape.kinds)))
      return false;
    if (const Queue* const barring = FindMaxBar(*request.leaf, shape, MaxCheck::kNow).queue) {
      HoldUnderMax(request, *barring, leads);
      return false;
    }

    // The order alone serves the smallest. Only the first of them keeps a part that is already
    // free.
    const bool smallest = IsSmallestIn(state_.tree.root(), shape);
    if (smallest && (!leads || std::exchange(tried_smallest_, true))) return false;
    Forecast forecast(state_, request, nullptr, work_);

    Outlook outlook = forecast.Best({.hint = hint(), .displaces = leads && !smallest});
    request.group->unholdable = !outlook.possible;
    if (!outlook.possible || (smallest && !HasSomeOfEachKind(*outlook.sites.front().node, shape)))
      return false;
    for (const Site& site : outlook.sites) {
      if (const Hold* const plain = PlainHoldOn(*site.node)) DropClaim(state_, *plain->claim);
    }
    Adopt(Add(request, leads), std::move(outlook));
    return true;
  }

  // It holds its part of the max, and nodes only once it has that.
  void HoldUnderMax(Request& request, const Queue& barring, bool leads) {
    const Queue& leaf = *request.leaf;
    if (!barring.claimed.Kinds().empty() || IsSmallestIn(barring, *request.shape)) return;
    // After a lapse the others get their turn, and it takes a cluster that moves to try again.
    if (leaf.endless_before + PatienceOf(leaf) > state_.now ||
        leaf.last_granted_at_lapse == state_.allocations.last_id())
      return;
    Add(request, leads).running_under_max = barring.totals.running();
  }

  Claim& Add(Request& request, bool leads) {
    Claim& claim = MakeClaim(state_, request, request.shape->members);
    if (!leads) return claim;
    Claim* const outranked = std::exchange(claims_.lead, &claim);
    if (outranked != nullptr && !FitsInTheTenth({}, outranked->request->shape->kinds))
      DropClaim(state_, *outranked);
    return claim;
  }

  State& state_;
  Claims& claims_;
  const Pick* pick_;
  int64_t work_ = 0;
  Backfill backfill_{state_, work_};
  bool tried_smallest_ = false;
  bool past_lead_ = false;  // In the line. Only a request ahead of it may take its place.
  // What each leaf's earlier holders still want, and would get first.
  absl::flat_hash_map<const Queue*, Quantities> ahead_;
};

}  // namespace

absl::Time LapseOf(const Claim& claim) {
  if (claim.seizes() || claim.starts_by != absl::InfiniteFuture()) return absl::InfiniteFuture();
  return claim.progressed + PatienceOf(*claim.request->leaf);
}

int64_t ReviewHolds(State& state, const std::vector<Request*>& line, const Pick* pick) {
  return HoldReview(state, pick).Run(line);
}

}  // namespace fairshare
