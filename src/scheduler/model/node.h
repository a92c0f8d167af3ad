// A machine, and its place in the index of nodes with room.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "resources/resources.h"
#include "scheduler/model/hold.h"
#include "scheduler/model/specs.h"
#include "scheduler/order/sketch.h"
#include "scheduler/order/summary_tree.h"

namespace fairshare {

struct Allocation;
struct Node;
struct Shape;

// Lower is filled first. NodeIndex says what the numbers are.
using PackingKey = std::array<int64_t, 5>;

struct RoomSummary {
  Sketch largest;  // In each kind, the most that any one node has.

  uint64_t pools = 0;    // Among freed nodes: the NodePool::bit of each selector that any matches.
  int64_t gap_ends = 0;  // Among nodes with gaps: the latest Hold::gap_ends, in Unix seconds.

  void Absorb(const RoomSummary& other) {
    largest.RaiseTo(other.largest);
    pools |= other.pools;
    gap_ends = std::max(gap_ends, other.gap_ends);
  }
  bool operator==(const RoomSummary&) const = default;
};

using NodeOrder = SummaryTree<Node, PackingKey, RoomSummary, std::less<>>;

struct PoolMembership {
  explicit PoolMembership(Node* node) : by_room(node), by_capacity(node) {}

  NodeOrder::Entry by_room;
  NodeOrder::Entry by_capacity;
};

// The nodes that one selector matches, lost ones aside.
struct NodePool {
  uint64_t id = 0;
  // One of 62, so summaries can say cheaply that none of their selectors matches a node.
  uint64_t bit = 0;
  Selector selector;
  NodeOrder by_room;  // Only those that take work.
  NodeOrder by_capacity;
  std::map<uint64_t, Shape*> shapes;  // By id. The pool goes with its last shape.
  int64_t nodes = 0;
  int64_t preferrers = 0;  // Shapes of other pools that try this one first. They keep it too.
  int64_t reserving = 0;   // Nodes with room reserved for a queue.

  bool had_reservations = false;  // At any time since its shapes were last judged.
  bool grew = false;
  bool shrank = false;
};

enum class NodeState : uint8_t {
  kReady,
  kUnreachable,  // Silent for a short while: it gets no new work, and keeps what it has.
  kLost,         // Its work has been made pending again, and it is not part of the cluster.
};

struct NodeFacts {
  bool drains() const { return drain || !spec.fault.empty(); }

  NodeId id{};
  NodeSpec spec;
  bool lost = false;
  std::optional<Drain> drain;
  bool removed = false;  // It is lost, and not listed.
};

// How one user's commands have been failing on a node.
struct Trouble {
  int failures = 0;  // In a row, each soon after its start.
  int pauses = 0;
  std::optional<absl::Time> avoided_until;
};

struct Node {
  NodeId id() const { return facts.id; }
  // Its capacity is shared out, and it is in the NodeIndex.
  bool in_service() const { return state != NodeState::kLost && !draining; }
  bool takes_work() const { return state == NodeState::kReady && !draining; }

  NodeState state = NodeState::kReady;
  bool freed = false;          // It has gained room that the Placer has yet to look at.
  bool unindexed = false;      // Its room changed since the NodeIndex last looked.
  bool has_news = false;       // Listed in Changes::nodes_with_orders.
  bool changed = false;        // Listed in Changes::nodes.
  bool must_register = false;  // The core cannot be sure what it runs.
  bool watched = false;        // It has a liveness timer.
  bool draining = false;       // As its facts say.
  bool plain = true;           // It has neither holds nor heavy resources, so `free` is a mere sum.
  bool has_gap = false;        // Its `gap_entry` is linked.
  bool has_fractions = false;  // Some device of its is, or may be, partly taken.
  bool withholds = false;      // Otherwise `withheld` is nothing.
  bool reserves = false;       // Some of its room is for certain queues.
  bool mixed = false;          // Its GPUs are of several models.
  bool picky = false;  // It has bookings or models, so room alone does not say what it takes.
  KindSet kinds;
  uint64_t pool_bits = 0;
  uint64_t sequence = 0;  // The highest that it has sent since it last registered with 0.
  absl::Time last_heard;
  std::vector<Allocation*> allocations;  // Those that have not ended.
  // Ended or not. A lost node is remembered while they are.
  int64_t remembered_allocations = 0;

  std::vector<AllocationId> unconfirmed_starts;  // Ascending.
  AllocationId confirmed_through{};              // Its order cursor.
  AllocationId told_through{};                   // The last start order sent.
  AllocationId ever_told_through{};              // The same, but a repeat does not wind it back.
  std::vector<AllocationId> untold_stops;
  std::vector<AllocationId> told_stops;  // Since its last heartbeat.
  // What any one allocation may take: capacity minus allocations, leftovers and `withheld`.
  // Negative if the node shrank under its work, or a hold is still short.
  Quantities free;
  // What it runs that no app holds any more. The room is kept until it has been stopped.
  std::map<AllocationId, Resources> leftovers;
  std::vector<AllocationId> untold_warnings;
  std::vector<AllocationId> untold_limits;
  std::map<std::string, Trouble> troubles;  // By user.
  absl::Time idle_since;                    // While it has no allocations.

  // Holds, volumes, unused reservations, and parts of GPUs that no one allocation could combine.
  Quantities withheld;
  std::vector<NodeHold> holds;  // Those that preempt, oldest first. Then plain ones, soonest first.
  // The heavy parts of its work, and what that draws on each reservation.
  CopyOnWrite<HeavyResources> taken;

  // By the pool's id.
  std::map<uint64_t, std::pair<NodePool*, std::unique_ptr<PoolMembership>>> pools;
  std::optional<std::string> previous_boot_id;
  NodeOrder::Entry freed_entry{this};
  NodeOrder::Entry gap_entry{this};
  Quantities counted_unused;  // Its part of NodeIndex::unused.
  Resources capacity;
  KindSet models;
  std::vector<const Booking*> bookings;  // Soonest first.
  NodeFacts facts;
};

}  // namespace fairshare
