// Which of the work on one node to take, so that the claimant has room there.
#pragma once

#include <optional>
#include <vector>

#include "base/prefetch.h"
#include "scheduler/placement/room.h"
#include "scheduler/planning/victims.h"

namespace fairshare {

// Guess fetches this far ahead within a node, so its caller need fetch only the first so many.
inline constexpr size_t kFetchedAhead = 12;

[[gnu::always_inline]] inline void PrefetchForGuess(const Allocation& allocation) {
  Prefetch(allocation.facts.state, allocation.facts.notice, allocation.request);
}

class NodeVictims {
 public:
  NodeVictims(const PlanningView& view, const Claimant& claimant, VictimSet& victims, int64_t& work)
      : view_(view),
        claimant_(claimant.request),
        own_(claimant.own),
        yields_(claimant.yields),
        victims_(victims),
        work_(work) {}

  // Once all that is leaving or taken has gone, and those that preempted there before have started.
  Room RoomOn(const Node& node) const;

  // About the least that room for one allocation could cost, in one pass. Nothing if taking every
  // candidate would not do.
  std::optional<Harm> Guess(const Node& node);

  // Takes victims until there is room for `count`, none of them needless. If there is no such
  // set it takes none.
  std::optional<std::vector<Allocation*>> Clear(const Node& node, int64_t count, bool desperate);

 private:
  Room KeptRoom(const Node& node) const;
  std::optional<std::vector<Allocation*>> TakeInOrder(const Node& node,
                                                      const std::vector<Allocation*>& candidates,
                                                      int64_t count, bool desperate);
  void FreeUnit(Allocation* victim, const Node& node, Room& room, bool frees);

  const PlanningView& view_;
  const Request& claimant_;
  const Hold* own_;
  bool yields_;
  VictimSet& victims_;
  int64_t& work_;
};

}  // namespace fairshare
