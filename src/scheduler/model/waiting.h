// The index of the work that waits.
//
// For each set of kinds that is asked for below it, a queue or user has a Part, and each Part keeps
// its waiting children in order:
//
//   root   Part{cpu}                       Part{cpu,gpu}
//   lab      Part{cpu}                       Part{cpu,gpu}
//   ana        Part{cpu}                       Part{cpu,gpu}
//                ShapeGroup(1 cpu)               ShapeGroup(4 cpu, 1 gpu)
//                  Ask(app 7), Ask(app 9)          Ask(app 7)
#pragma once

#include <map>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/time/time.h"
#include "resources/quantities.h"
#include "scheduler/model/account.h"
#include "scheduler/model/shape.h"
#include "scheduler/order/comparator.h"
#include "scheduler/order/key_heap.h"
#include "scheduler/order/sketch.h"
#include "scheduler/order/summary_tree.h"

namespace fairshare {

struct App;
struct Contender;
struct Demand;
struct Part;
struct Queue;
struct Request;

// Enough about some waiting work to rule all of it out at once.
struct WaitingSummary {
  Sketch smallest;  // In each kind, the least that any of it needs.
  // The NodePool::bit of each of its selectors, and the two marks below.
  uint64_t marks = 0;

  // The least CPU among the work that leans to CPU, and the least memory among the rest. In a mix
  // of the two, `smallest` has the small side of each and rules nothing out.
  float cpu_if_cpu_heavy = 0;
  float memory_if_memory_heavy = 0;
  float shortest_stay = 0;  // In seconds.
  bool MayFitIn(const Sketch& room) const {
    return smallest.MayFitIn(room) &&
           (cpu_if_cpu_heavy <= room[kCpu] || memory_if_memory_heavy <= room[kMemory]);
  }

  static constexpr uint64_t kWithoutTimeLimit = uint64_t{1} << 62;
  static constexpr uint64_t kPools = kWithoutTimeLimit - 1;
  static constexpr uint64_t kUntried = uint64_t{1} << 63;
  bool untried() const { return (marks & kUntried) != 0; }
  void MarkUntried(bool untried) { marks |= untried ? kUntried : 0; }

  void Absorb(const WaitingSummary& other) {
    smallest.LowerTo(other.smallest);
    marks |= other.marks;
    shortest_stay = std::min(shortest_stay, other.shortest_stay);
    cpu_if_cpu_heavy = std::min(cpu_if_cpu_heavy, other.cpu_if_cpu_heavy);
    memory_if_memory_heavy = std::min(memory_if_memory_heavy, other.memory_if_memory_heavy);
  }
  bool operator==(const WaitingSummary&) const = default;
};

template <typename Owner>
using WaitingOrder = SummaryTree<Owner, OrderKey, WaitingSummary, FairShareComparator>;

// One app's requests of one shape.
struct Ask {
  App* app = nullptr;
  ShapeGroup* group = nullptr;
  size_t heap_place = kNotInHeap;
  size_t waiting_place = 0;  // In App::waiting_asks, while `waiting` is not empty.
  size_t requests = 0;
  // Those with something pending, newest first. It has capacity for all `requests`.
  absl::InlinedVector<Request*, 1> waiting;
};

// A search for victims that found none. Each repeat waits twice as long, in changes or in time.
struct FailedSearch {
  int repeats = 0;
  uint64_t news = 0;  // The planner's count of all that it has to look at.
  uint64_t again_at_changes = 0;
  absl::Time again_if_news;
  absl::Time again;
};

// One contender's asks of one shape and time limit, under the same quotas. If the first does not
// fit, none does.
struct ShapeGroup {
  Request& first() const { return *waiting.top().item->waiting.back(); }

  Shape* shape = nullptr;
  Part* part = nullptr;
  Demand* demand = nullptr;
  Queue* leaf = nullptr;
  // The longest that one of its allocations can keep its room: a command may take its grace too.
  absl::Duration stay;
  KeyHeap<Ask> waiting;
  size_t asks = 0;
  int64_t running = 0;
  int64_t pending = 0;
  absl::InlinedVector<Account*, 2> limits;  // The accounts whose quota applies.
  Account* barred_by = nullptr;
  size_t barred_place = 0;   // In that account's list.
  int64_t most_allowed = 0;  // See MostAllowed.
  uint64_t id = 0;
  bool unstarted = false;  // Its apps have yet to take a place under a `max_apps`.
  bool placeable = false;  // Some node could hold it, were that empty.
  // And every max and limit could too. Only then does it wait or earn a share.
  bool viable = false;
  // It may fit on any node. Otherwise it can fit only on nodes that have just gained room.
  bool untried = false;
  // What the planner last found.
  bool unholdable = false;  // No nodes would do for a hold.

  uint64_t hold_round = 0;  // The last in which it was judged, so that a pass can resume.
  uint64_t preemption_round = 0;
  WaitingOrder<ShapeGroup>::Entry entry{this};
  std::optional<FailedSearch> no_victims;
};

// What a Demand was last given as its fair share, and for which demand.
struct PartShare {
  Quantities demand;
  RealQuantities share{};
  bool satisfied = true;  // The share is all of that demand.
  bool in_progress = false;
  int filler_index = -1;
  int reach = 0;
};

// What one Part's groups want of one pool of nodes. Fair shares are worked out for these.
struct Demand {
  Quantities sharing() const { return runnable - barred; }

  KindSet kinds;
  const NodePool* pool = nullptr;
  Quantities runnable;  // Usage plus what is pending in viable groups.
  Quantities barred;    // The part of that which is beyond its quotas.
  PartShare last_share;
  size_t groups = 0;
  std::map<uint64_t, ShapeGroup*> limited_groups;  // By id.
};

// Since when something has held without a break, as the planner's passes saw it.
class Spell {
 public:
  void Note(bool holds, uint64_t pass, absl::Time now) {
    if (pass == pass_) return;
    if (!holds || std::exchange(pass_, pass) + 1 != pass) since_ = absl::InfiniteFuture();
    if (holds) since_ = std::min(since_, now);
  }
  absl::Time since() const { return since_; }

 private:
  uint64_t pass_ = 0;
  absl::Time since_ = absl::InfiniteFuture();
};

struct Part {
  Contender* owner = nullptr;
  Part* parent = nullptr;
  KindSet kinds;
  bool searchable = false;  // Scratch space of the search.
  // The highest and lowest usage / fair share among these kinds, while it waits.
  double own_ratio = 0;
  double least_ratio = 0;
  double lag_term = 0;       // What its lag adds to its standing.
  double most_lag_term = 1;  // Either way.

  WaitingOrder<Part> children;      // Where the owner has queues or users below it.
  WaitingOrder<ShapeGroup> groups;  // Where it has apps.
  WaitingOrder<Part>::Entry entry{this};

  size_t members = 0;                  // Parts or groups below. The part goes with the last.
  std::map<uint64_t, Demand> demands;  // By the id of the pool.
  Kind main_kind = kCpu;               // The one in which its share of the cluster is largest.
  double owed_hours = 0;               // Its lag in that kind, in hours of its fair share.
  // Scratch space of a refresh of the shares.
  RealQuantities share_so_far{};
  uint64_t regions_so_far = 0;
  Spell wanting_room;
  Spell below_threshold;
  Spell below_min;
};

// Lags in hours of a fair share. Less than the first counts as none.
inline constexpr double kEvenHours = 1.0 / 6;
inline constexpr double kWellOwedHours = 3;
inline constexpr double kCollectedHours = 6;
inline constexpr double kDeepDebtHours = 12;

// By its owner's siblings and those of every queue above, in hours of its share.
inline double OwedHours(const Part& part) {
  return part.owed_hours + (part.parent == nullptr ? 0 : OwedHours(*part.parent));
}

}  // namespace fairshare
