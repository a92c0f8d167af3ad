// A queue, and the index of the work that waits below it.
//
// For each set of kinds that is asked for below it a queue has a Part, and each Part keeps its
// waiting children in order:
//
//   root  Part{cpu}                       Part{cpu,gpu}
//   lab     Part{cpu}                       Part{cpu,gpu}
//   lab.x     Part{cpu}                       Part{cpu,gpu}
//               ShapeGroup(1 cpu)               ShapeGroup(4 cpu, 1 gpu)
//                 Ask(app 7), Ask(app 9)          Ask(app 7)
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "resources/quantities.h"
#include "scheduler/model/account.h"
#include "scheduler/model/shape.h"
#include "scheduler/model/specs.h"
#include "scheduler/model/totals.h"
#include "scheduler/order/comparator.h"
#include "scheduler/order/key_heap.h"
#include "scheduler/order/sketch.h"
#include "scheduler/order/summary_tree.h"

namespace fairshare {

struct App;
struct Part;
struct Queue;
struct Request;

// Enough about some waiting work to rule all of it out at once.
struct WaitingSummary {
  Sketch smallest;  // In each kind, the least that any of it needs.
  // The NodePool::bit of each of its selectors, and kUntried if any of it is.
  uint64_t marks = 0;

  // The least CPU among the work that leans to CPU, and the least memory among the rest. In a mix
  // of the two, `smallest` has the small side of each and rules nothing out.
  float cpu_if_cpu_heavy = 0;
  float memory_if_memory_heavy = 0;

  bool MayFitIn(const Sketch& room) const {
    return smallest.MayFitIn(room) &&
           (cpu_if_cpu_heavy <= room[kCpu] || memory_if_memory_heavy <= room[kMemory]);
  }

  static constexpr uint64_t kUntried = uint64_t{1} << 63;
  bool untried() const { return (marks & kUntried) != 0; }
  void MarkUntried(bool untried) { marks |= untried ? kUntried : 0; }

  void Absorb(const WaitingSummary& other) {
    smallest.LowerTo(other.smallest);
    marks |= other.marks;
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

// One leaf's asks of one shape, under the same quotas. If the first does not fit, none does.
struct ShapeGroup {
  Shape* shape = nullptr;
  Part* part = nullptr;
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
  bool unholdable = false;     // No node would do for a hold when that was last asked.
  uint64_t planned_round = 0;  // Of preemption, when it last found no victims.
  WaitingOrder<ShapeGroup>::Entry entry{this};
};

// What a leaf's Part was last given as its fair share, and for which demand.
struct PartShare {
  Quantities demand;
  RealQuantities share{};
  bool satisfied = true;  // The share is all of that demand.
  bool in_progress = false;
  int filler_index = -1;
};

// Since when a Part's queue has been short without a break, as the passes saw it.
struct Shortage {
  uint64_t pass = 0;  // The last that saw work waiting here.
  absl::Time of_share = absl::InfiniteFuture();
  absl::Time of_threshold = absl::InfiniteFuture();
  absl::Time of_min = absl::InfiniteFuture();
};

struct Part {
  Quantities sharing_demand() const { return runnable_demand - barred_demand; }

  Queue* queue = nullptr;
  Part* parent = nullptr;
  KindSet kinds;
  bool searchable = false;  // Scratch space of the search.
  double own_ratio = 0;     // The queue's usage / fair share in these kinds, while it waits.
  size_t members = 0;       // Parts or groups below. The part goes with the last.

  WaitingOrder<Part> children;      // In a parent.
  WaitingOrder<ShapeGroup> groups;  // In a leaf.
  WaitingOrder<Part>::Entry entry{this};

  // In a leaf: usage plus what is pending in viable groups.
  Quantities runnable_demand;
  Quantities barred_demand;                        // The part of that which is beyond its quotas.
  std::map<uint64_t, ShapeGroup*> limited_groups;  // By id.
  PartShare last_share;
  Shortage shortage;
};

struct PastUsage {
  double share = 0;
  absl::Time at = absl::UnixEpoch();
};

enum class QueueOrigin : uint8_t {
  kFile,
  kCreated,   // By routing. It goes with its last app.
  kDraining,  // It was in the file. It takes no new apps, and goes with its last.
};

struct Queue {
  bool is_leaf() const { return leaf; }

  Queue* parent = nullptr;
  bool leaf = true;
  uint64_t age = 0;  // Parents are older than their children.
  std::vector<Queue*> children;
  absl::InlinedVector<std::unique_ptr<Part>, 2> parts;

  // `min` and `max` with percentages worked out. A min names only kinds that the cluster has.
  KindSet min_kinds;
  KindSet max_kinds;
  // Its max has let go, so waiting work below may fit on any node, whatever its groups say.
  bool reopened = false;
  std::array<uint64_t, 2> searched{};  // Scratch space of the search, by tier.

  double effective_weight = 1;  // Its weight, lowered by history.
  double past_key = 0;
  Totals totals;
  // 1 / fair share, or 0 where it has none. Keys multiply by it.
  RealQuantities inverse_share{};
  Quantities min;
  Quantities max;
  // No allocation asked for below is larger, so a max with this much headroom bars nothing.
  Quantities largest_request;
  // Written by the Ledger. A max counts what is held as taken.
  Quantities held;
  Quantities preempting;  // The part of that which is being preempted for.
  Quantities leaving;     // The part of its usage that is being freed.
  int64_t preempted = 0;
  // After a hold has lapsed: work with no time limit from before this is taken to be endless.
  absl::Time endless_before = absl::InfinitePast();
  AllocationId last_granted_at_lapse{};
  int lapses = 0;  // Since a hold last came to fruit.

  QueueSettings settings;
  Quantities fair_share;
  // Kinds in which that is all there is, or all that its max allows.
  KindSet fully_shared;
  int filler_index = -1;
  std::string path;
  int64_t apps = 0;  // In a leaf: those that have not retired.
  QueueOrigin origin = QueueOrigin::kFile;
  uint64_t id = 0;  // Unlike its age, a reload leaves it alone.

  KindSet max_allocation_kinds;
  Quantities max_allocation;
  std::map<AccountKey, Quota> quotas;
  std::map<AccountKey, Account> accounts;
  PastUsage past;
  bool past_changed = false;  // Listed in Ledger::changed_pasts.
};

}  // namespace fairshare
