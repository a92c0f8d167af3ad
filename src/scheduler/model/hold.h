// Room that is kept for a waiting request. Holds are not stored, but made again after a restart.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "resources/quantities.h"
#include "scheduler/model/queue.h"
#include "scheduler/model/specs.h"

namespace fairshare {

struct Hold;
struct Node;
struct Request;

// In hold limits: how long room may stay empty so that a debt is repaid.
inline constexpr int kPatienceOfCreditors = 3;

// So many allocations on one node.
struct Site {
  Node* node = nullptr;
  int64_t count = 0;
};

// A hold's part of one node.
struct NodeHold {
  Hold* hold = nullptr;
  int64_t count = 0;
  int64_t ready = 0;   // How many of them the node has room for by now.
  Quantities coming;   // For a far hold: what will have come free by its start.
  Quantities yielded;  // Free room that a preemption leaves to the hold that was there first.
};

// The triggers that have fired for a request.
struct Triggers {
  bool any() const { return min || share || user_share || priority; }

  bool min = false;
  bool share = false;       // Of its leaf.
  bool user_share = false;  // Of its user, in that leaf.
  bool priority = false;
};

// A plain hold waits for work to end, and is for one allocation or one gang. One that preempts has
// victims, and may be for many.
struct Hold {
  bool preempts() const { return triggers.any(); }
  // Whether work that starts `now` and stays so long may use its room meanwhile.
  bool LetsIn(absl::Duration stay, absl::Time now) const {
    return stay == absl::InfiniteDuration() ? far : now + stay <= gap_ends;
  }
  // Gaps would otherwise give short work more than its due for ever.
  bool IsClosedTo(const ShapeGroup& group, absl::Time now) const {
    const absl::Duration hold_limit = group.leaf->settings.contention.hold_limit;
    return OwedHours(*group.part) < -kDeepDebtHours &&
           (!far || gap_ends < now + kPatienceOfCreditors * hold_limit);
  }
  bool LetsIn(const ShapeGroup& group, absl::Time now) const {
    return LetsIn(group.stay, now) && !IsClosedTo(group, now);
  }
  absl::Time starts_by() const { return certain ? gap_ends : absl::InfiniteFuture(); }

  uint64_t id = 0;
  Request* request = nullptr;
  int64_t count = 0;
  int64_t ready = 0;        // The sum over its nodes.
  std::vector<Site> sites;  // None while it is a max or a limit that it waits for.

  absl::Time since;
  absl::Time keeping_since;       // When it was made, or ceased to be far.
  int64_t running_under_cap = 0;  // While it waits for one: the fewest seen.
  absl::Time progressed;          // When work that was there before it last ended.
  // When the work in its way that has time limits will have ended.
  absl::Time gap_ends = absl::InfinitePast();
  bool certain = false;      // No other work is in its way.
  bool far = false;          // That is more than `hold_limit` away, so it keeps nothing empty yet.
  bool touched = false;      // Its nodes have changed since that was worked out.
  uint64_t compared_at = 0;  // NodeIndex::room_version() when its nodes were compared with others.

  Triggers triggers;
  bool yields = true;  // To the plain holds on its nodes.
  std::vector<AllocationId> victims;
  bool overdue = false;   // Its request has had nothing for a day.
  bool collects = false;  // It takes a node from one that is in debt to it, so it stays there.
};

}  // namespace fairshare
