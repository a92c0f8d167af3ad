#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct AppsFlags : QueryFlags {
  v1::ListAppsRequest request;
  bool all = false;
};

absl::Status Apps(const AppsFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListAppsResponse>(flags.request));
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  flags.output.Print(list, [&] {
    constexpr ptrdiff_t kMostEnded = 10;
    std::vector<const v1::App*> apps(list.apps().pointer_begin(), list.apps().pointer_end());
    const auto ended =
        std::ranges::stable_partition(apps, [](const v1::App* app) { return !app->has_ended(); });
    std::ranges::stable_sort(ended, std::greater(), &v1::App::ended);
    const ptrdiff_t folded = flags.all || !flags.request.states().empty()
                                 ? 0
                                 : std::max<ptrdiff_t>(0, std::ssize(ended) - kMostEnded);
    apps.resize(apps.size() - folded);
    return AppsView(apps, kinds) +
           (folded == 0 ? ""
                        : absl::StrCat("and ", folded,
                                       " that ended earlier; see --all, or `fairshare history`\n"));
  });
  return absl::OkStatus();
}

}  // namespace

void AddApps(CliCommand& root) {
  const auto flags = std::make_shared<AppsFlags>();
  v1::ListAppsRequest& request = flags->request;
  CliCommand command = root.Add("apps", "List apps, and why they wait",
                                {"fairshare apps --state pending,running",
                                 "fairshare apps --queue research --user ana -o json"});
  command.Flag("-a,--all", flags->all, "In a table, also those that ended before the latest ten")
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
