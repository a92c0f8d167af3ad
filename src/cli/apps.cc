#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct AppsFlags : QueryFlags {
  v1::ListAppsRequest request;
};

absl::Status Apps(const AppsFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListAppsResponse>(flags.request));
  flags.output.Print(list, [&] { return AppsView(list.apps()); });
  return absl::OkStatus();
}

}  // namespace

void AddApps(CliCommand& root) {
  const auto flags = std::make_shared<AppsFlags>();
  v1::ListAppsRequest& request = flags->request;
  CliCommand command = root.Add("apps", "List apps, and why they wait",
                                {"fairshare apps --state pending,running",
                                 "fairshare apps --queue research --user ana -o json"});
  command
      .Option("-q,--queue", "PATH", *request.mutable_queue(), "Only those in or below this queue")
      .Option("-u,--user", "NAME", *request.mutable_user(), "Only this user's")
      .Option("--name", "NAME", *request.mutable_name(), "Only those with this name")
      .Options("--state", "STATES",
               IntoStates(*request.mutable_states(), *v1::AppState_descriptor()),
               "Only pending, running, finished, failed or cancelled ones")
      .Options("--labels", "K=V,...", IntoLabels(*request.mutable_labels()),
               "Only those with these labels");
  flags->AddTo(command);
  command.Run([flags] { return Apps(*flags); });
}

}  // namespace fairshare
