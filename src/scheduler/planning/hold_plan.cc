#include "scheduler/planning/hold_plan.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/limits.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/holds/holds.h"
#include "scheduler/holds/precedence.h"
#include "scheduler/placement/room.h"
#include "scheduler/planning/backfill.h"
#include "scheduler/planning/forecast.h"

namespace fairshare {
namespace {

constexpr int64_t kMostWorkOfHolds = 20'000;
constexpr int kMovesOfAPass = 4;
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

class HoldPass {
 public:
  HoldPass(const PlanningContext& context, const Pick* pick)
      : context_(context), holds_(context.holds), pick_(pick) {}

  int64_t Run(const std::vector<Request*>& line) && {
    const int64_t visits = context_.placer.chooser().visits();
    KeepOrDropThoseThereAre();
    // Each has one turn a round, so that no request takes all that may be held or backfilled.
    std::vector<Request*> round = line;
    for (bool first = true; !round.empty() && work_ < kMostWorkOfHolds; first = false)
      round = GiveTurns(round, first);
    return work_ + context_.placer.chooser().visits() - visits;
  }

 private:
  Node* hint() const { return pick_ == nullptr ? nullptr : pick_->node; }

  void KeepOrDropThoseThereAre() {
    std::vector<Hold*> plain;
    for (auto& [id, hold] : holds_.by_id()) {
      if (!hold.preempts()) plain.push_back(&hold);
    }
    // The newest go first when a queue holds too much.
    for (size_t left = plain.size(); left > 0; --left) {
      if (!Keep(*plain[left - 1])) holds_.Drop(*plain[left - 1]);
    }
    if (holds_.lead() != nullptr) MoveIfSooner(*holds_.lead());
    if (pick_ != nullptr) return;
    auto next = holds_.by_id().upper_bound(std::exchange(context_.pacing.last_moved, 0));
    for (int moves = 0; next != holds_.by_id().end() && moves < kMovesOfAPass; ++next, ++moves) {
      if (!next->second.preempts() && &next->second != holds_.lead()) MoveIfSooner(next->second);
      if (moves + 1 == kMovesOfAPass) context_.pacing.last_moved = next->first;
    }
  }

  bool IsStillOwed(const Hold& hold) const {
    const Request& request = *hold.request;
    const Queue& leaf = *request.leaf;
    if (!request.group->viable || FindLimitBar(*request.group) ||
        leaf.settings.contention.hold_after == absl::InfiniteDuration())
      return false;
    if (&hold == holds_.lead()) return request.running == 0 || IsBelowShare(request);
    return FitsInTheTenth({}, request.shape->kinds) &&
           IsBelowShare(leaf, request.shape->kinds,
                        leaf.totals.usage() + leaf.held - request.shape->total);
  }

  bool Keep(Hold& hold) {
    ++work_;
    if (!IsStillOwed(hold)) return false;
    const Request& request = *hold.request;
    if (const Queue* const barring =
            FindMaxBar(*request.leaf, *request.shape, MaxCheck::kDespiteHolds).queue) {
      if (!hold.sites.empty()) return false;
      if (barring->totals.running() < hold.running_under_max) {
        hold.progressed = context_.now();
        hold.running_under_max = barring->totals.running();
      }
    } else {
      Forecast forecast(context_.view, context_.placer.index(), request, &hold, work_);
      Outlook outlook = forecast.Current();
      if (!outlook.possible) outlook = forecast.Best({});
      if (!outlook.possible) return false;
      Adopt(hold, std::move(outlook));
    }
    if (LapseOf(hold) > context_.now()) return true;
    Queue& leaf = *request.leaf;
    if (std::exchange(leaf.endless_before, context_.now()) != context_.now()) ++leaf.lapses;
    leaf.last_granted_at_lapse = context_.tables.allocations.last_id();
    return false;
  }

  void Adopt(Hold& hold, Outlook outlook) {
    hold.starts_by = outlook.starts_by;
    if (!outlook.sites.empty()) holds_.SetSites(hold, std::move(outlook.sites));
  }

  // After Keep, which has worked out when it starts where it is.
  void MoveIfSooner(Hold& hold) {
    const bool known = hold.starts_by != absl::InfiniteFuture();
    // A start that is known is bettered only by work that ends early.
    if (hold.sites.empty() || (known && hold.compared_at == context_.placer.index().room_version()))
      return;
    Forecast forecast(context_.view, context_.placer.index(), *hold.request, &hold, work_);
    Outlook current = known ? Outlook{.possible = true,
                                      .starts_by = hold.starts_by,
                                      .wait = hold.starts_by - context_.now()}
                            : forecast.Current();
    // Work may have been let in on the strength of a known start.
    Adopt(hold, forecast.Best({.hint = hint(), .only_known = known}, std::move(current)));
    hold.compared_at = context_.placer.index().room_version();
  }

  // Returns those that may have use for another turn.
  std::vector<Request*> GiveTurns(const std::vector<Request*>& round, bool first) {
    std::vector<Request*> again;
    ahead_.clear();
    for (Request* const request : round) {
      if (++work_ > kMostWorkOfHolds || (pick_ != nullptr && request == pick_->request)) break;
      if (request->pending == 0 || FindLimitBar(*request->group)) continue;
      if (Fits(*request)) break;
      if (first && holds_.lead() == nullptr) Promote(*request);
      if (backfill_.TryGrant(*request) || TryHold(*request)) again.push_back(request);
      past_lead_ |= holds_.lead() != nullptr && holds_.lead()->request == request;
      if (!request->holds.empty())
        ahead_[request->leaf].AddTimes(request->shape->amounts, request->shape->kinds,
                                       request->pending - request->held);
    }
    return again;
  }

  bool Fits(const Request& request) {
    return !FindMaxBar(*request.leaf, *request.shape) &&
           !context_.placer.chooser().Find(request).empty();
  }

  void Promote(const Request& request) {
    const auto plain = std::ranges::find_if_not(request.holds, &Hold::preempts);
    if (plain != request.holds.end()) holds_.set_lead(*plain);
  }

  bool FitsInTheTenth(Quantities more, KindSet kinds) const {
    more += holds_.plain_need();
    if (holds_.lead() != nullptr) more -= holds_.lead()->request->shape->total;
    for (const Kind kind : kinds) {
      if (more[kind] >= context_.tables.nodes.capacity()[kind] / kPartsOfTheCluster) return false;
    }
    return true;
  }

  bool HasWaited(absl::Time since, const Queue& leaf) {
    const absl::Time due = since + leaf.settings.contention.hold_after;
    if (due > context_.now()) context_.pacing.wake = std::min(context_.pacing.wake, due);
    return due <= context_.now();
  }

  bool IsOwed(const Request& request, bool leads) {
    const Queue& leaf = *request.leaf;
    Quantities usage = leaf.totals.usage();
    if (!leads) usage += leaf.held + ahead_[&leaf];
    if (IsBelowShare(leaf, request.shape->kinds, usage) &&
        HasWaited(request.part->shortage.of_share, leaf))
      return true;
    // Later work from its own leaf would otherwise keep the leaf at its share, and it waiting.
    return leads && pick_ != nullptr && pick_->request->leaf == &leaf && request.running == 0 &&
           HasWaited(request.waiting_since, leaf);
  }

  bool TryHold(Request& request) {
    const Shape& shape = *request.shape;
    if (request.held + shape.members >
            std::min(request.pending, AllowedByLimits(*request.group, Load::Of).allocations) ||
        holds_.by_id().size() >= limits::kHolds)
      return false;
    const bool leads =
        request.holds.empty() &&
        (holds_.lead() == nullptr || (!past_lead_ && Outranks(request, *holds_.lead())));
    if (!IsOwed(request, leads) || (!leads && !FitsInTheTenth(shape.total, shape.kinds)))
      return false;
    if (const Queue* const barring = FindMaxBar(*request.leaf, shape).queue) {
      HoldUnderMax(request, *barring, leads);
      return false;
    }

    // The order alone serves the smallest. Only the first of them keeps a part that is already
    // free.
    const bool smallest = IsSmallestIn(context_.tables.tree.root(), shape);
    if (smallest && (!leads || std::exchange(tried_smallest_, true))) return false;
    Forecast forecast(context_.view, context_.placer.index(), request, nullptr, work_);

    Outlook outlook = forecast.Best({.hint = hint(), .displaces = leads && !smallest});
    request.group->unholdable = !outlook.possible;
    if (!outlook.possible || (smallest && !HasSomeOfEachKind(*outlook.sites.front().node, shape)))
      return false;
    for (const Site& site : outlook.sites) {
      if (const NodeHold* const plain = PlainHoldOn(*site.node)) holds_.Drop(*plain->hold);
    }
    Adopt(Add(request, leads), std::move(outlook));
    return true;
  }

  // It holds its part of the max, and nodes only once it has that.
  void HoldUnderMax(Request& request, const Queue& barring, bool leads) {
    const Queue& leaf = *request.leaf;
    if (!barring.held.Kinds().empty() || IsSmallestIn(barring, *request.shape)) return;
    // After a lapse the others get their turn, and it takes a cluster that moves to try again.
    if (leaf.endless_before + PatienceOf(leaf) > context_.now() ||
        leaf.last_granted_at_lapse == context_.tables.allocations.last_id())
      return;
    Add(request, leads).running_under_max = barring.totals.running();
  }

  Hold& Add(Request& request, bool leads) {
    Hold& hold = holds_.Make(request, request.shape->members);
    if (!leads) return hold;
    Hold* const outranked = holds_.lead();
    holds_.set_lead(&hold);
    if (outranked != nullptr && !FitsInTheTenth({}, outranked->request->shape->kinds))
      holds_.Drop(*outranked);
    return hold;
  }

  const PlanningContext& context_;
  Holds& holds_;
  const Pick* pick_;
  int64_t work_ = 0;
  Backfill backfill_{context_, work_};
  bool tried_smallest_ = false;
  bool past_lead_ = false;  // In the line. Only a request ahead of it may take its place.
  // What each leaf's earlier holders still want, and would get first.
  absl::flat_hash_map<const Queue*, Quantities> ahead_;
};

}  // namespace

absl::Time LapseOf(const Hold& hold) {
  if (hold.preempts() || hold.starts_by != absl::InfiniteFuture()) return absl::InfiniteFuture();
  return hold.progressed + PatienceOf(*hold.request->leaf);
}

int64_t PlanHolds(const PlanningContext& context, const std::vector<Request*>& line,
                  const Pick* pick) {
  return HoldPass(context, pick).Run(line);
}

}  // namespace fairshare
