// Who may be preempted for one claimant, and a set of them that is being tried. Nothing here
// changes the state.
//
// Every queue is judged by the usage that it will have once all that is leaving has left, and all
// that is being preempted for has started.
#pragma once

#include <compare>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "scheduler/planning/pending_preemptions.h"
#include "scheduler/planning/view.h"

namespace fairshare {

// What stopping some work costs. Lower goes first.
struct Harm {
  void Add(const Harm& other) {
    rank = std::max(rank, other.rank);
    work += other.work;
  }
  auto operator<=>(const Harm&) const = default;

  int64_t rank = std::numeric_limits<int64_t>::min();  // Its priority, with drivers above all.
  double work = 0;  // Seconds run, times its dominant share of the cluster.
};

// Puts the allocations into `sorted`, the least harm first and then the newest.
void SortByHarm(std::vector<std::pair<Harm, Allocation*>>& ranked,
                std::vector<Allocation*>& sorted);

class VictimSet {
 public:
  VictimSet(const PlanningView& view, const Claimant& claimant);

  // Whether the claimant may preempt for one more allocation or gang. It decides who may be taken.
  bool IsEntitled();
  // The claimant will have so many more allocations.
  void Credit(int64_t allocations) { Shift(claimant_, allocations); }
  bool has_shortage() const { return leaf_.is_short || user_.is_short || !covered_.empty(); }
  Quantities UsageOf(const Contender& contender) const;

  // What is the same for all allocations of a request.
  struct Price {
    Trigger trigger = Trigger::kNone;  // kNone if they may not be taken.
    absl::Time granted_by;             // Later ones are too young.
    absl::Time granted_since;          // Earlier ones would lose too much.
    Harm each_second;
    bool gives_way = false;  // It can run on more nodes than the claimant can.
  };
  const Price& PriceOf(const Request& request) {
    const auto known = prices_.find(&request);
    return known != prices_.end() ? known->second : AddPrice(request);
  }
  // It will be gone anyway.
  bool IsLeaving(const Allocation& allocation) const {
    return allocation.leaving() && !IsOwn(allocation) && !pending_.IsLaterVictim(allocation);
  }
  bool IsCandidate(const Allocation& allocation, const Price& price) {
    if (price.trigger == Trigger::kNone) return false;
    if (const Terms* const terms = allocation.facts.terms.get();
        terms != nullptr && terms->protected_until > view_.now()) {
      next_of_age_ = std::min(next_of_age_, terms->protected_until);
      return false;
    }
    if (own_) return IsOwn(allocation);
    if (allocation.leaving() || allocation.facts.granted < price.granted_since) return false;
    const bool may_keep_turn =
        price.trigger == Trigger::kShare &&
        (allocation.facts.terms.get() != nullptr || allocation.facts.attempt > 1);
    return (allocation.facts.granted <= price.granted_by && !may_keep_turn) ||
           IsOldEnough(allocation, price);
  }
  Harm HarmOf(const Allocation& allocation);

  // Takes it, with its whole gang, unless that would leave a queue or user short. A `desperate`
  // claimant may leave one below its share in the cases that MayFallBelowShare lists.
  bool Take(Allocation& victim, bool desperate);
  void PutBack(Allocation& victim);
  // Undoes PutBack, with no check.
  void TakeAgain(Allocation& victim);
  bool IsTaken(const Allocation& allocation) const { return taken_.contains(KeyOf(allocation)); }
  // It alone, or the running members of its gang.
  absl::Span<Allocation* const> UnitOf(Allocation* const& victim);

  // When the first that was too young may be taken.
  absl::Time next_of_age() const { return next_of_age_; }

 private:
  struct Change {
    Quantities usage;
    absl::InlinedVector<std::pair<KindSet, int64_t>, 2> victims;  // Counted by their kinds.
  };

  // Of the claimant's leaf or user.
  struct Shortage {
    bool operator==(const Shortage&) const = default;

    bool is_short = false;      // Below its share, by at least half of what it asks for.
    bool stays_within = false;  // By all of it.
  };

  const Shortage& ShortageAgainst(const Request& victim) const {
    return victim.leaf == claimant_.leaf ? user_ : leaf_;
  }
  Shortage ShortageOf(const Contender& contender) const;
  static const void* KeyOf(const Allocation& allocation) {
    return allocation.request->gang ? static_cast<const void*>(allocation.request) : &allocation;
  }
  bool IsOwn(const Allocation& allocation) const {
    return own_ && own_victims_.contains(&allocation);
  }
  void Shift(const Request& request, int64_t allocations, int64_t victims = 0);
  const Price& AddPrice(const Request& request);
  bool IsOldEnough(const Allocation& allocation, const Price& price);
  Trigger TriggerAgainst(const Request& victim, bool gives_way);

  absl::Time OldestWorthTaking(const Request& victim);
  void LookAgainForLag();
  bool LeavesItToLag(const Request& victim);

  bool MayFallBelowShare(const Request& victim, int64_t taken);
  bool LeavesShort(const Request& victim, int64_t taken, bool desperate);

  const PlanningView& view_;
  const Request& claimant_;
  const Triggers triggers_;
  const bool own_;
  const PendingPreemptions& pending_;
  absl::flat_hash_set<const Allocation*> own_victims_;

  // As IsEntitled last found them.
  Shortage leaf_;
  Shortage user_;
  absl::InlinedVector<const Queue*, 4> covered_;  // By their min, the deepest first.

  // Those whose min covers at least half of it. A token min is no right to the whole cluster.
  absl::InlinedVector<const Queue*, 4> mostly_covered_;

  absl::flat_hash_map<const Request*, Price> prices_;
  absl::flat_hash_map<const Contender*, Change> changes_;
  absl::flat_hash_map<const Request*, std::vector<Allocation*>> gangs_;
  absl::flat_hash_set<const void*> taken_;
  absl::Time next_of_age_ = absl::InfiniteFuture();
};

}  // namespace fairshare
