// The preemptions that are under way, as one of them sees the others.
//
// Each is planned as if the later ones did not exist. Otherwise a later one could undo an earlier
// one that it depends on, and both would be made and dropped for ever.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "scheduler/holds/precedence.h"
#include "scheduler/planning/view.h"

namespace fairshare {

class PendingPreemptions {
 public:
  struct Effect {
    Quantities of_later_ones;                         // On the queue's usage.
    absl::InlinedVector<KindSet, 2> earlier_victims;  // The kinds of those that it is judged for.
  };

  // All are later, until Reach and Pass have been called for each in turn.
  explicit PendingPreemptions(const PlanningView& view) : view_(view) {
    if (view.holds.preempting() == 0) return;
    for (const auto& [id, hold] : view.holds.by_id()) {
      if (hold.preempts()) AddLater(hold, 1);
    }
  }

  void Reach(const Hold& hold) { AddLater(hold, -1); }
  void Pass(const Hold& hold) {
    ForEachVictim(hold, [&](const Allocation& allocation) {
      const Request& victim = *allocation.request;
      const Contender* const lowest =
          victim.leaf == hold.request->leaf ? victim.contender : victim.leaf;
      for (const Contender* queue = lowest; !IsWithin(*hold.request->contender, *queue);
           queue = queue->parent) {
        auto& kinds = effects_[queue].earlier_victims;
        if (std::ranges::count(kinds, victim.shape->kinds) == 0)
          kinds.push_back(victim.shape->kinds);
      }
    });
  }

  bool IsLaterVictim(const Allocation& allocation) const {
    return later_victims_.contains(&allocation);
  }
  // Null if there is none.
  const Effect* EffectOn(const Contender& queue) const {
    const auto found = effects_.find(&queue);
    return found == effects_.end() ? nullptr : &found->second;
  }

 private:
  void ForEachVictim(const Hold& hold, absl::FunctionRef<void(const Allocation&)> visit) const {
    for (const AllocationId id : hold.victims) {
      const Allocation* const victim = view_.tables.allocations.Find(id);
      if (victim != nullptr && victim->leaving()) visit(*victim);
    }
  }
  void AddLater(const Request& request, int64_t allocations) {
    for (const Contender* queue = request.contender; queue != nullptr; queue = queue->parent)
      effects_[queue].of_later_ones.AddTimes(request.shape->amounts, request.shape->kinds,
                                             allocations);
  }
  void AddLater(const Hold& hold, int64_t sign) {
    AddLater(*hold.request, sign * hold.count);
    ForEachVictim(hold, [&](const Allocation& victim) {
      AddLater(*victim.request, -sign);
      if (sign > 0) {
        later_victims_.insert(&victim);
      } else {
        later_victims_.erase(&victim);
      }
    });
  }

  const PlanningView& view_;
  absl::flat_hash_map<const Contender*, Effect> effects_;
  absl::flat_hash_set<const Allocation*> later_victims_;
};

// A request that may preempt.
struct Claimant {
  const Request& request;
  Triggers triggers;
  const Hold* own;  // If it is being planned again. Then it keeps to that hold's nodes and victims.
  const PendingPreemptions& pending;
  bool yields = true;  // It leaves to plain holds what they have gathered.
  int64_t most_nodes =
      512;  // Of a larger pool it looks at a sample, with some more for each allocation.
};

}  // namespace fairshare
