#include "api/enum_names.h"
#include "base/text.h"
#include "cli/app_choice.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct CancelFlags : QueryFlags {
  AppChoice apps;
  std::vector<int64_t> indexes;
  std::string request;
};

absl::Status CancelSome(const CancelFlags& flags, Client& client, const v1::App& app) {
  v1::CancelIndexesRequest request;
  request.set_app_id(app.id());
  request.set_request(flags.request);
  request.mutable_indexes()->Assign(flags.indexes.begin(), flags.indexes.end());
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::CancelIndexesResponse>(request));
  v1::ListAppsResponse after;
  *after.add_apps() = response.app();
  flags.output.Print(after, [&] { return AppLine(response.app()); });
  return absl::OkStatus();
}

absl::Status Cancel(const CancelFlags& flags) {
  if (!flags.indexes.empty() && flags.apps.names.size() != 1)
    return WrongUsage("with --index, give one app");
  if (!flags.request.empty() && flags.indexes.empty()) return WrongUsage("--request needs --index");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  if (!flags.indexes.empty()) {
    ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.apps.names.front()));
    return CancelSome(flags, client, app);
  }
  v1::ListAppsResponse after;
  std::string lines;
  const absl::Status status = flags.apps.ForEach(client, [&](const v1::App& app) {
    v1::CancelAppRequest request;
    request.set_app_id(app.id());
    ASSIGN_OR_RETURN(const auto response, client.Call<v1::CancelAppResponse>(request));
    *after.add_apps() = response.app();
    absl::StrAppend(&lines, "app ", app.id(), " (", Printable(app.name()), ") ",
                    app.has_ended() ? "had already ended: " : "is ",
                    ShortName(*v1::AppState_descriptor(), response.app().state()), "\n");
    return absl::OkStatus();
  });
  if (!after.apps().empty()) flags.output.Print(after, [&] { return lines; });
  return status;
}

}  // namespace

void AddCancel(CliCommand& root) {
  const auto flags = std::make_shared<CancelFlags>();
  CliCommand command =
      root.Add("cancel", "End apps and stop their work",
               {"fairshare cancel train", "fairshare cancel --user ana --state pending",
                "fairshare cancel sweep --index 3,10-19"});
  flags->apps.AddTo(command);
  command
      .Option("--index", "I,J-K", Into(flags->indexes, ParseIndexes),
              "Only these indexes; the others go on")
      .Option("--request", "NAME", flags->request,
              "With --index: which request, if there are several");
  flags->AddTo(command);
  command.Run([flags] { return Cancel(*flags); });
}

}  // namespace fairshare
