#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "fairshare/v1/app_service.pb.h"

namespace fairshare {

namespace {

absl::Status ShowDemand(const QueryFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto list,
                   client.List<v1::ListUnmetDemandResponse>(v1::ListUnmetDemandRequest()));
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  flags.output.Print(list, [&] { return DemandView(list.demand(), kinds); });
  return absl::OkStatus();
}

}  // namespace

void AddDemand(CliCommand& root) {
  const auto flags = std::make_shared<QueryFlags>();
  CliCommand command = root.Add("demand", "List the work that waits only for more nodes",
                                {"fairshare demand -o json"});
  flags->AddTo(command);
  command.Run([flags] { return ShowDemand(*flags); });
}

}  // namespace fairshare
