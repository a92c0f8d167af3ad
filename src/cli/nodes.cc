#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct NodesFlags : QueryFlags {
  v1::ListNodesRequest request;
};

absl::Status Nodes(const NodesFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListNodesResponse>(flags.request));
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  flags.output.Print(list, [&] { return NodesView(list.nodes(), kinds); });
  return absl::OkStatus();
}

}  // namespace

void AddNodes(CliCommand& root) {
  const auto flags = std::make_shared<NodesFlags>();
  CliCommand command =
      root.Add("nodes", "List nodes, with usage against capacity",
               {"fairshare nodes --labels model=A100", "fairshare nodes --state unreachable,lost"});
  command
      .Options("--state", "STATES",
               IntoStates(*flags->request.mutable_states(), *v1::NodeState_descriptor()),
               "Only ready, draining, drained, unreachable or lost ones")
      .Options("--labels", "K=V,...", IntoLabels(*flags->request.mutable_labels()),
               "Only those with these labels");
  flags->AddTo(command);
  command.Run([flags] { return Nodes(*flags); });
}

}  // namespace fairshare
