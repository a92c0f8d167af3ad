#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "client/lookup.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct AllocationsFlags : QueryFlags {
  std::string app;
  v1::ListAllocationsRequest request;
};

absl::Status Allocations(AllocationsFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  flags.request.set_app_id(app.id());
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListAllocationsResponse>(flags.request));
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  flags.output.Print(list, [&] { return AllocationsView(list.allocations(), kinds); });
  return absl::OkStatus();
}

}  // namespace

void AddAllocations(CliCommand& root) {
  const auto flags = std::make_shared<AllocationsFlags>();
  CliCommand command =
      root.Add("allocations", "List an app's allocations",
               {"fairshare allocations train", "fairshare allocations 42 --state running"});
  command.Argument("APP", flags->app, "Its id or name")
      .Options("--state", "STATES",
               IntoStates(*flags->request.mutable_states(), *v1::AllocationState_descriptor()),
               "Only running, stopping or ended ones")
      .Option("--node", "NAME", *flags->request.mutable_node(), "Only those on this node");
  flags->AddTo(command);
  command.Run([flags] { return Allocations(*flags); });
}

}  // namespace fairshare
