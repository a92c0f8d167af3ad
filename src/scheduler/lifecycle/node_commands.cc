#include "scheduler/lifecycle/node_commands.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/contention/claims.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/lifecycle/checks.h"
#include "scheduler/lifecycle/membership.h"
#include "scheduler/lifecycle/node_checks.h"
#include "scheduler/lifecycle/notices.h"
#include "scheduler/placement/occupancy.h"
#include "scheduler/placement/room.h"

namespace fairshare {
namespace {

constexpr size_t kOrderBytes = size_t{1} << 20;
constexpr size_t kBytesPerStart = 1024;

Allocation* FindRunning(const State& state, const Node& node, AllocationId id) {
  Allocation* const allocation = state.allocations.Find(id);
  const bool running = allocation != nullptr && allocation->node == &node &&
                       allocation->facts.state != AllocationState::kEnded;
  return running ? allocation : nullptr;
}

// An exit of anything else is a repeat, and changes nothing.
void ApplyExit(State& state, Node& node, const Exit& exit) {
  if (Allocation* const allocation = FindRunning(state, node, exit.allocation)) {
    EndReason reason = exit.code == 0 ? EndReason::kCompleted : EndReason::kFailed;
    // The notice may have been withdrawn since, too late to save it.
    if (exit.interrupted)
      reason = allocation->facts.notice.get() != nullptr ? allocation->facts.notice.get()->reason
                                                         : EndReason::kMissingFromNode;
    End(state, *allocation, reason, exit.code);
    ReviewApp(state, *allocation->request->app);
  } else if (const auto leftover = node.leftovers.extract(exit.allocation)) {
    node.free += leftover.mapped().quantities();
    RecountTaken(node);
    state.reviews.dirty = true;
    StirClaimsOn(state, node, state.now);
    state.changes.NoteOrders(node);
    state.placer.NoteRoom(node);
  }
}

absl::Status CheckExit(const State& state, const Node& node, const Exit& exit) {
  const Allocation* const allocation = state.allocations.Find(exit.allocation);
  if (allocation != nullptr) PrefetchAll(*allocation);
  const bool was_granted =
      exit.allocation != AllocationId{} && exit.allocation <= state.allocations.last_id();
  if ((allocation == nullptr ? was_granted : allocation->node == &node) ||
      node.leftovers.contains(exit.allocation)) {
    return absl::OkStatus();
  }
  return NotFound("node ", Quoted(node.facts.spec.name), " was never granted allocation ",
                  Number(exit.allocation));
}

AllocationId HighestId(const Registration& report) {
  AllocationId highest = report.order_cursor;
  for (const ReportedAllocation& running : report.running) highest = std::max(highest, running.id);
  return highest;
}

absl::Status CheckRegistration(Registration& registration, KindTable& kinds, Quantities& capacity) {
  ASSIGN_OR_RETURN(registration.node, CheckedNode(std::move(registration.node), kinds));
  capacity = kinds.ToQuantities(registration.node.capacity).value();

  WideTotal reported({});
  for (const ReportedAllocation& running : registration.running) {
    ASSIGN_OR_RETURN(const Quantities room, kinds.ToQuantities(running.resources));
    RETURN_IF_ERROR(CheckReported(running));
    reported.Add(room, 1);
  }
  return reported.Check("the reported usage", kinds);
}

// Puts each node into its checked form, and returns the kinds with those of the nodes added.
absl::StatusOr<KindTable> CheckRegistrations(const State& state,
                                             std::vector<Registration>& registrations) {
  KindTable kinds = state.kinds;
  WideTotal total(state.capacity);
  size_t in_cluster = state.nodes.in_cluster();
  absl::flat_hash_set<std::string> names;
  for (Registration& registration : registrations) {
    const std::string name = registration.node.name;
    Quantities capacity;
    if (const absl::Status status = CheckRegistration(registration, kinds, capacity);
        !status.ok()) {
      return Within("node " + Quoted(name), status);
    }
    if (HighestId(registration) >
        std::max(AllocationId{limits::kReportedAllocationId}, state.allocations.last_id())) {
      return Invalid("node ", Quoted(name),
                     " reports an unknown allocation id above the limit of 2^52");
    }
    if (!names.insert(name).second) return Invalid("node ", Quoted(name), " is given twice");
    total.Add(capacity, 1);
    const Node* const known = state.nodes.Find(name);
    if (known != nullptr && known->state != NodeState::kLost) {
      if (known->in_service()) total.Add(known->capacity.quantities(), -1);
    } else if (++in_cluster > limits::kNodes) {
      return Exhausted("the cluster would pass the limit of ", limits::kNodes, " nodes");
    }
  }
  RETURN_IF_ERROR(total.Check("the cluster's capacity", kinds));
  return kinds;
}

// A late copy of an old report would make the core forget work that the node has started since.
bool IsStale(const State& state, const Registration& registration) {
  const Node* const node = state.nodes.Find(registration.node.name);
  if (node == nullptr || registration.sequence == 0) return false;
  const std::string& boot_id = registration.node.boot_id;
  return boot_id == node->facts.spec.boot_id ? registration.sequence <= node->sequence
                                             : boot_id == node->previous_boot_id;
}

Node& JoinOrResize(State& state, NodeSpec spec) {
  Node* node = state.nodes.Find(spec.name);
  if (node == nullptr)
    node = &state.nodes.Add({.id = state.nodes.NextId(), .spec = spec, .lost = true});
  if (spec.boot_id != node->facts.spec.boot_id) {
    if (node->facts.removed) node->facts.drain.reset();
    node->previous_boot_id = node->facts.spec.boot_id;
    LoseWork(state, *node, EndReason::kNodeRebooted);
  }
  if (node->state != NodeState::kLost) {
    if (spec == node->facts.spec) return *node;
    Withdraw(state, *node);
  }
  state.past.nodes.erase({node->last_heard, node->id()});
  node->facts.spec = std::move(spec);
  node->facts.lost = node->facts.removed = false;
  Admit(state, *node);
  state.changes.NoteFacts(*node);
  return *node;
}

// What the node runs and no app holds keeps its room until the node has stopped it.
void KeepAsLeftover(State& state, Node& node, const ReportedAllocation& reported) {
  const Allocation* const known = state.allocations.Find(reported.id);
  const bool use_known = known != nullptr && known->node == &node;
  // After a restart the core may no longer know a kind that only ended work asked for.
  Resources room(state.kinds
                     .ToQuantities(use_known && reported.resources.empty()
                                       ? known->request->spec.resources
                                       : reported.resources)
                     .value_or(Quantities()));
  if (use_known && known->facts.heavy.get() != nullptr) {
    room.mutable_heavy() = *known->facts.heavy.get();
  } else {
    for (const std::string& device : reported.devices)
      room.mutable_heavy().devices[device] = kWholeDevice;
    for (const int port : reported.ports) room.mutable_heavy().ports.Add({port, port});
  }
  if (node.leftovers.emplace(reported.id, room).second) node.free -= room.quantities();
}

void Reconcile(State& state, Node& node, const Registration& report) {
  for (const Exit& exit : report.exits) ApplyExit(state, node, exit);
  ClearLeftovers(node);
  absl::flat_hash_set<AllocationId> reported;
  for (const ReportedAllocation& running : report.running) {
    reported.insert(running.id);
    if (FindRunning(state, node, running.id) == nullptr) KeepAsLeftover(state, node, running);
  }

  if (!node.leftovers.empty()) RecountTaken(node);
  StirClaimsOn(state, node, state.now);

  node.unconfirmed_starts.clear();
  for (Allocation* const allocation : AllocationsOn(node)) {
    const AllocationFacts& facts = allocation->facts;
    if (reported.contains(facts.id)) continue;
    if (facts.id > report.order_cursor && facts.state == AllocationState::kRunning) {
      node.unconfirmed_starts.push_back(facts.id);
    } else {
      End(state, *allocation, EndReason::kMissingFromNode);
      ReviewApp(state, *allocation->request->app);
    }
  }
  // A node may remember ids that this core does not, as after a restore from a backup.
  state.allocations.SkipThrough(HighestId(report));
  node.confirmed_through = node.ever_told_through = report.order_cursor;
  RepeatOrders(node);
  state.changes.NoteOrders(node);
  state.placer.NoteRoom(node);
}

void RepeatWarnings(Node& node) {
  node.untold_warnings.clear();
  for (const Allocation* const allocation : AllocationsOn(node)) {
    if (HasNotice(*allocation, EndReason::kPreempted))
      node.untold_warnings.push_back(allocation->facts.id);
  }
  node.warned = !node.untold_warnings.empty();
}

size_t BytesOf(const Command* command) {
  if (command == nullptr) return 0;
  size_t bytes = command->directory.size() + command->output.size();
  for (const std::string& argument : command->arguments) bytes += argument.size() + 2;
  for (const auto& [name, value] : command->environment) bytes += name.size() + value.size() + 6;
  return bytes;
}

}  // namespace

absl::Status RegisterNodes(State& state, std::vector<Registration> registrations) {
  ASSIGN_OR_RETURN(state.kinds, CheckRegistrations(state, registrations));
  for (Registration& registration : registrations) {
    if (IsStale(state, registration)) continue;
    Node& node = JoinOrResize(state, std::move(registration.node));
    Reconcile(state, node, registration);
    node.sequence = registration.sequence;
    node.must_register = false;
    MarkReady(state, node);
  }
  return absl::OkStatus();
}

absl::Status UnregisterNode(State& state, absl::string_view name) {
  ASSIGN_OR_RETURN(Node* const node, state.nodes.Require(name));
  LoseNode(state, *node);
  return absl::OkStatus();
}

absl::Status ApplyHeartbeat(State& state, Node& node, const Heartbeat& heartbeat) {
  if (node.state == NodeState::kLost) return absl::OkStatus();
  Prefetch(node.unconfirmed_starts, node.told_stops, node.free, node.facts);
  for (const Exit& exit : heartbeat.exits) RETURN_IF_ERROR(CheckExit(state, node, exit));
  const bool numbered = heartbeat.sequence != 0;
  const bool duplicate = numbered && heartbeat.sequence == node.sequence;
  const bool out_of_turn = numbered && !duplicate && heartbeat.sequence != node.sequence + 1;
  // With a cursor beyond all that it was sent, the node would ignore its next starts.
  if (out_of_turn || heartbeat.order_cursor > node.ever_told_through)
    AwaitRegistration(state, node);
  node.last_heard = state.now;
  if (!node.must_register) MarkReady(state, node);
  // An exit is a fact however late it comes, and a repeated one changes nothing.
  for (const Exit& exit : heartbeat.exits) ApplyExit(state, node, exit);
  if (duplicate) return absl::OkStatus();

  node.sequence = std::max(node.sequence, heartbeat.sequence);
  if (node.must_register) return absl::OkStatus();
  node.confirmed_through = std::max(heartbeat.order_cursor, node.confirmed_through);
  std::vector<AllocationId>& starts = node.unconfirmed_starts;
  starts.erase(starts.begin(), std::ranges::upper_bound(starts, node.confirmed_through));
  constexpr size_t kUsualStarts = 16;
  if (starts.empty() && starts.capacity() > kUsualStarts) starts.shrink_to_fit();
  node.told_stops.clear();
  return absl::OkStatus();
}

void RepeatOrders(Node& node) {
  node.told_through = node.confirmed_through;
  std::vector<AllocationId>& stops = node.untold_stops;
  stops.insert(stops.end(), node.told_stops.begin(), node.told_stops.end());
  node.told_stops.clear();
  for (const auto& [id, room] : node.leftovers) stops.push_back(id);
  if (node.warned) RepeatWarnings(node);
  if (node.stopping > 0) {
    for (const Allocation* const allocation : node.allocations) {
      if (allocation->facts.state == AllocationState::kStopping)
        stops.push_back(allocation->facts.id);
    }
  }
  std::ranges::sort(stops);
  stops.erase(std::ranges::unique(stops).begin(), stops.end());
}

void TakeOrders(const State& state, Node& node, Orders& orders) {
  orders.start.clear();
  orders.stop.clear();
  orders.warn.clear();
  orders.more = false;

  // Until it has said what it runs, any order could be wrong.
  if (!node.must_register) {
    std::swap(orders.stop, node.untold_stops);
    if (node.warned) std::swap(orders.warn, node.untold_warnings);
    node.told_stops.insert(node.told_stops.end(), orders.stop.begin(), orders.stop.end());
    std::vector<AllocationId>& starts = node.unconfirmed_starts;
    auto kept = std::ranges::upper_bound(starts, node.told_through);
    auto next = kept;
    // Only after a restore from a backup can work that was forgotten be in the way of a grant.
    const bool must_stop_first =
        !node.leftovers.empty() && !Quantities().FitsIn(Unused(node), node.kinds);
    for (size_t bytes = 0; !must_stop_first && next != starts.end() && bytes < kOrderBytes;
         ++next) {
      node.told_through = *next;
      const Allocation* const allocation = state.allocations.Find(*next);
      if (allocation == nullptr || allocation->facts.state != AllocationState::kRunning) continue;
      orders.start.push_back(allocation);
      bytes += kBytesPerStart + BytesOf(allocation->request->spec.command.get());
      *kept++ = *next;
    }

    orders.more = !must_stop_first && next != starts.end();
    starts.erase(kept, next);
  }
  node.ever_told_through = std::max(node.ever_told_through, node.told_through);
  orders.cursor = std::max(node.told_through, node.confirmed_through);
}

}  // namespace fairshare
