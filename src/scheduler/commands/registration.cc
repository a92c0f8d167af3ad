// Joins a node, or brings the core and a known node back into agreement.
#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/node_checks.h"
#include "scheduler/commands/node_commands.h"
#include "scheduler/execution/orders.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {
namespace {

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

// Another machine's reboot says nothing of what the first still runs.
absl::Status CheckSameMachine(const Node& known, const NodeSpec& given) {
  const std::string& machine = known.facts.spec.machine_id;
  if (machine.empty() || machine == given.machine_id || known.allocations.empty())
    return absl::OkStatus();
  return WrongState("another agent has work running as node ", Quoted(given.name),
                    "; give this one a name of its own, or wait until that one is lost");
}

// Puts each node into its checked form, and returns the kinds with those of the nodes added.
absl::StatusOr<KindTable> CheckRegistrations(const Tables& tables,
                                             std::vector<Registration>& registrations) {
  KindTable kinds = tables.kinds;
  WideTotal total(tables.nodes.capacity());
  size_t in_cluster = tables.nodes.in_cluster();
  absl::flat_hash_set<std::string> names;
  for (Registration& registration : registrations) {
    const std::string name = registration.node.name;
    Quantities capacity;
    if (const absl::Status status = CheckRegistration(registration, kinds, capacity);
        !status.ok()) {
      return Within("node " + Quoted(name), status);
    }
    if (HighestId(registration) >
        std::max(AllocationId{limits::kReportedAllocationId}, tables.allocations.last_id())) {
      return Invalid("node ", Quoted(name),
                     " reports an unknown allocation id above the limit of 2^52");
    }
    if (!names.insert(name).second) return Invalid("node ", Quoted(name), " is given twice");
    total.Add(capacity, 1);
    const Node* const known = tables.nodes.Find(name);
    if (known != nullptr) RETURN_IF_ERROR(CheckSameMachine(*known, registration.node));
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
bool IsStale(const Tables& tables, const Registration& registration) {
  const Node* const node = tables.nodes.Find(registration.node.name);
  if (node == nullptr || registration.sequence == 0) return false;
  const std::string& boot_id = registration.node.boot_id;
  return boot_id == node->facts.spec.boot_id ? registration.sequence <= node->sequence
                                             : boot_id == node->previous_boot_id;
}

// What the node runs and no app holds keeps its room until the node has stopped it.
void KeepAsLeftover(const Tables& tables, Node& node, const ReportedAllocation& reported) {
  const Allocation* const known = tables.allocations.Find(reported.id);
  const bool use_known = known != nullptr && known->node == &node;
  // After a restart the core may no longer know a kind that only ended work asked for.
  Resources room(tables.kinds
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

}  // namespace

Node& NodeCommands::JoinOrResize(NodeSpec spec) {
  Node* node = tables_.nodes.Find(spec.name);
  if (node == nullptr)
    node = &tables_.nodes.Add({.id = tables_.nodes.NextId(), .spec = spec, .lost = true});
  if (spec.boot_id != node->facts.spec.boot_id) {
    if (node->facts.removed) node->facts.drain.reset();
    node->previous_boot_id = node->facts.spec.boot_id;
    membership_.LoseWork(*node, EndReason::kNodeRebooted, /*may_still_run=*/false);
  }
  if (node->state != NodeState::kLost) {
    if (spec == node->facts.spec) return *node;
    membership_.Withdraw(*node);
  }
  tables_.past.nodes.erase({node->last_heard, node->id()});
  node->facts.spec = std::move(spec);
  node->facts.lost = node->facts.removed = false;
  membership_.Admit(*node);
  tables_.changes.NoteFacts(*node);
  return *node;
}

void NodeCommands::Reconcile(Node& node, const Registration& report) {
  ClearLeftovers(node);
  absl::flat_hash_set<AllocationId> reported;
  for (const ReportedAllocation& running : report.running) {
    reported.insert(running.id);
    if (FindRunning(node, running.id) == nullptr) KeepAsLeftover(tables_, node, running);
  }

  if (!node.leftovers.empty()) RecountTaken(node);
  holds_.NoteRoomOn(node, tables_.now);

  node.unconfirmed_starts.clear();
  for (Allocation* const allocation : AllocationsOn(node)) {
    const AllocationFacts& facts = allocation->facts;
    if (reported.contains(facts.id)) continue;
    if (facts.id > report.order_cursor && facts.state == AllocationState::kRunning) {
      node.unconfirmed_starts.push_back(facts.id);
    } else {
      executor_.End(*allocation, {.reason = EndReason::kMissingFromNode,
                                  .never_started = facts.id > report.order_cursor,
                                  .at = node.last_heard});
    }
  }
  // A node may remember ids that this core does not, as after a restore from a backup.
  tables_.allocations.SkipThrough(HighestId(report));
  node.confirmed_through = node.ever_told_through = report.order_cursor;
  RepeatOrders(node);
  tables_.changes.NoteOrders(node);
  placer_.NoteRoom(node);
}

absl::Status NodeCommands::Register(std::vector<Registration> registrations) {
  ASSIGN_OR_RETURN(tables_.kinds, CheckRegistrations(tables_, registrations));
  for (Registration& registration : registrations) {
    if (IsStale(tables_, registration)) continue;
    // First, as what ended before a reboot keeps its result.
    if (Node* const known = tables_.nodes.Find(registration.node.name)) {
      for (const Exit& exit : registration.exits) ApplyExit(*known, exit);
    }
    Node& node = JoinOrResize(std::move(registration.node));
    Reconcile(node, registration);
    node.sequence = registration.sequence;
    node.must_register = false;
    membership_.MarkReady(node);
  }
  return absl::OkStatus();
}

absl::Status NodeCommands::Unregister(absl::string_view name) {
  ASSIGN_OR_RETURN(Node* const node, tables_.nodes.Require(name));
  membership_.LoseNode(*node, /*may_still_run=*/false);
  return absl::OkStatus();
}

}  // namespace fairshare
