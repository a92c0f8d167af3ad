// What operators ask of nodes.

#include "base/text.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/node_commands.h"

namespace fairshare {
namespace {

absl::StatusOr<Node*> RequireListed(const Tables& tables, absl::string_view name) {
  ASSIGN_OR_RETURN(Node* const node, tables.nodes.Require(name));
  if (node->facts.removed) return NotFound("node ", Quoted(name), " has been removed");
  return node;
}

}  // namespace

absl::StatusOr<const Node*> NodeCommands::Drain(absl::string_view name, fairshare::Drain drain) {
  ASSIGN_OR_RETURN(Node* const node, RequireListed(tables_, name));
  if (!drain.reason.empty()) RETURN_IF_ERROR(CheckName("the reason", drain.reason));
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
  membership_.LoseNode(*node);
  // An agent that was left running would otherwise take work again at its next heartbeat.
  membership_.SetDrain(*node, fairshare::Drain{.reason = "it was removed, but still reports"});
  node->facts.removed = true;
  return absl::OkStatus();
}

}  // namespace fairshare
