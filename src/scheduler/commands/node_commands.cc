#include "scheduler/commands/node_commands.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "scheduler/commands/checks.h"
#include "scheduler/placement/occupancy.h"

namespace fairshare {
namespace {

absl::Status CheckExit(const Tables& tables, const Node& node, const Exit& exit) {
  const Allocation* const allocation = tables.allocations.Find(exit.allocation);
  if (allocation != nullptr) PrefetchAll(*allocation);
  const bool was_granted =
      exit.allocation != AllocationId{} && exit.allocation <= tables.allocations.last_id();
  if ((allocation == nullptr ? was_granted : allocation->node == &node) ||
      node.leftovers.contains(exit.allocation))
    return absl::OkStatus();
  return NotFound("node ", Quoted(node.facts.spec.name), " was never granted allocation ",
                  Number(exit.allocation));
}

EndReason ReasonOf(const Allocation& allocation, const Exit& exit) {
  if (exit.never_started) return EndReason::kNotStarted;
  if (exit.timed_out) return EndReason::kTimeLimit;
  if (!exit.interrupted) return exit.code == 0 ? EndReason::kCompleted : EndReason::kFailed;
  // A warning may have been withdrawn too late to save it, but that is no cause of a shutdown.
  const Notice* const notice = allocation.facts.notice.get();
  const bool by_notice =
      notice != nullptr &&
      (notice->in_force() || (notice->reason == EndReason::kPreempted && !exit.at_shutdown));
  return by_notice ? notice->reason : EndReason::kMissingFromNode;
}

// The node says that the command never ran, or had ended by itself before the stop came.
bool OutranksStop(const Allocation& allocation, const Exit& exit) {
  const EndReason stop = allocation.facts.reason;
  if (stop != EndReason::kPreempted && stop != EndReason::kDrained && stop != EndReason::kTimeLimit)
    return false;
  if (allocation.request->breaking) return false;
  return exit.never_started || (exit.ran && !exit.stopped && !exit.interrupted);
}

absl::StatusOr<Node*> RequireListed(const Tables& tables, absl::string_view name) {
  ASSIGN_OR_RETURN(Node* const node, tables.nodes.Require(name));
  if (node->facts.removed) return NotFound("node ", Quoted(name), " has been removed");
  return node;
}

}  // namespace

Allocation* NodeCommands::FindRunning(const Node& node, AllocationId id) const {
  Allocation* const allocation = tables_.allocations.Find(id);
  const bool running = allocation != nullptr && allocation->node == &node &&
                       allocation->facts.state != AllocationState::kEnded;
  return running ? allocation : nullptr;
}

void NodeCommands::ApplyExit(Allocation& allocation, const Exit& exit) {
  Ending ending{.reason = ReasonOf(allocation, exit),
                .exit_code = exit.code,
                .outranks_stop = OutranksStop(allocation, exit),
                .never_started = exit.never_started,
                .ran = exit.never_started ? std::nullopt : exit.ran};
  if (ending.ran && exit.ended_ago) ending.at = tables_.now - *exit.ended_ago;
  const std::string& complaint = exit.never_started ? exit.refusal : exit.complaint;
  if (exit.use != Use()) allocation.facts.report.Write().use = exit.use;
  if (exit.signal != 0) allocation.facts.report.Write().signal = exit.signal;
  if (!complaint.empty())
    allocation.facts.report.Write().complaint =
        (exit.never_started ? kRefused : "") + Printable(complaint.substr(0, limits::kNameBytes));
  if (!exit.last_output.empty())
    tables_.changes.last_outputs[allocation.facts.id] =
        exit.last_output.substr(0, limits::kLastOutputBytes);
  if (exit.never_started && !exit.refusal.empty()) {
    if (allocation.facts.state == AllocationState::kRunning && !steering_.NoteRefusal(allocation))
      ending.reason = EndReason::kFailed;
  }
  executor_.End(allocation, ending);
  const EndReason reason = allocation.facts.reason;
  if (allocation.request->spec.command != nullptr && !exit.never_started &&
      (reason == EndReason::kCompleted || reason == EndReason::kFailed))
    steering_.NoteResult(allocation);
}

// An exit of anything else is a repeat, and changes nothing.
void NodeCommands::ApplyExit(Node& node, const Exit& exit) {
  if (Allocation* const allocation = FindRunning(node, exit.allocation)) {
    ApplyExit(*allocation, exit);
  } else if (const auto leftover = node.leftovers.extract(exit.allocation)) {
    node.free += leftover.mapped().quantities();
    RecountTaken(node);
    holds_.NoteChange();
    holds_.NoteRoomOn(node, tables_.now);
    tables_.changes.NoteOrders(node);
    placer_.NoteRoom(node);
  }
}

absl::Status NodeCommands::Beat(Node& node, const Heartbeat& heartbeat) {
  if (node.state == NodeState::kLost) return absl::OkStatus();
  Prefetch(node.unconfirmed_starts, node.told_stops, node.free, node.facts);
  for (const Exit& exit : heartbeat.exits) RETURN_IF_ERROR(CheckExit(tables_, node, exit));
  const bool numbered = heartbeat.sequence != 0;
  const bool duplicate = numbered && heartbeat.sequence == node.sequence;
  const bool out_of_turn = numbered && !duplicate && heartbeat.sequence != node.sequence + 1;
  // With a cursor beyond all that it was sent, the node would ignore its next starts.
  if (out_of_turn || heartbeat.order_cursor > node.ever_told_through)
    membership_.AwaitRegistration(node);
  node.last_heard = tables_.now;
  if (!node.must_register) membership_.MarkReady(node);
  // An exit is a fact however late it comes, and a repeated one changes nothing.
  for (const Exit& exit : heartbeat.exits) ApplyExit(node, exit);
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

void NodeCommands::NoteUse(const Node& node, AllocationId id, const Use& use) {
  if (Allocation* const allocation = FindRunning(node, id))
    allocation->facts.report.Write().use = use;
}

void NodeCommands::Protect(const Node& node, AllocationId id) {
  Allocation* const allocation = FindRunning(node, id);
  if (allocation == nullptr) return;
  for (Allocation* const member : allocation->request->gang
                                      ? tables_.allocations.Of(*allocation->request)
                                      : std::vector{allocation})
    executor_.Protect(*member);
}

absl::StatusOr<const Booking*> NodeCommands::Book(Booking booking) {
  RETURN_IF_ERROR(CheckName("the booking's name", booking.name));
  RETURN_IF_ERROR(CheckAndSort(booking.selector));
  booking.from = std::max(booking.from, tables_.now);
  if (booking.until <= booking.from)
    return Invalid("a booking must end after it begins, and in the future");
  if (!booking.queue.empty()) {
    ASSIGN_OR_RETURN(const Queue* const queue, tables_.tree.Require(booking.queue));
    booking.queue = queue->path;
  }
  if (tables_.bookings.size() >= limits::kBookings && !tables_.bookings.contains(booking.name))
    return Exhausted("there are already ", limits::kBookings, " bookings, which is the limit");
  if (const auto named = booking.selector.find(kNodeLabel); named != booking.selector.end()) {
    for (const std::string& name : named->second)
      RETURN_IF_ERROR(RequireListed(tables_, name).status());
  }
  return &bookings_.Add(std::move(booking));
}

absl::Status NodeCommands::Unbook(const std::string& name) {
  if (!tables_.bookings.contains(name)) return NotFound("there is no booking named ", Quoted(name));
  bookings_.Remove(name);
  return absl::OkStatus();
}

absl::StatusOr<const Node*> NodeCommands::Drain(absl::string_view name, fairshare::Drain drain) {
  ASSIGN_OR_RETURN(Node* const node, RequireListed(tables_, name));
  if (!drain.reason.empty()) RETURN_IF_ERROR(CheckName("the reason", drain.reason));
  if (const std::optional<fairshare::Drain>& earlier = node->facts.drain) {
    if (drain.reason.empty()) drain.reason = earlier->reason;
    if (drain.deadline == absl::InfiniteFuture()) drain.deadline = earlier->deadline;
  }
  membership_.SetDrain(*node, std::move(drain));
  membership_.OnDrainTimer(node->id());
  return node;
}

absl::StatusOr<const Node*> NodeCommands::Undrain(absl::string_view name) {
  ASSIGN_OR_RETURN(Node* const node, RequireListed(tables_, name));
  if (!node->facts.drain) return node;
  WideTotal total(tables_.nodes.capacity());
  total.Add(node->capacity.quantities(), 1);
  RETURN_IF_ERROR(total.Check("the cluster's capacity", tables_.kinds));
  membership_.SetDrain(*node, std::nullopt);
  return node;
}

absl::Status NodeCommands::Remove(absl::string_view name, bool force) {
  ASSIGN_OR_RETURN(Node* const node, tables_.nodes.Require(name));
  if (!force && !node->allocations.empty()) {
    return WrongState("node ", Quoted(name), " runs ",
                      Counted(std::ssize(node->allocations), "allocation"),
                      "; drain it first, or force the removal");
  }
  membership_.LoseNode(*node, /*may_still_run=*/true);
  // An agent that was left running would otherwise take work again at its next heartbeat.
  membership_.SetDrain(*node, fairshare::Drain{.reason = "it was removed, but still reports"});
  node->facts.removed = true;
  return absl::OkStatus();
}

}  // namespace fairshare
