#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct CancelFlags : QueryFlags {
  std::vector<std::string> apps;
};

absl::Status Cancel(const CancelFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  // All are looked up first, so that a typo cancels nothing.
  std::vector<v1::App> apps;
  for (const std::string& name : flags.apps) {
    ASSIGN_OR_RETURN(apps.emplace_back(), FindApp(client, name));
  }
  v1::ListAppsResponse after;
  std::string lines;
  for (const v1::App& app : apps) {
    v1::CancelAppRequest request;
    request.set_app_id(app.id());
    ASSIGN_OR_RETURN(const auto response, client.Call<v1::CancelAppResponse>(request));
    *after.add_apps() = response.app();
    absl::StrAppend(&lines, "app ", app.id(), " (", Printable(app.name()), ") ",
                    app.has_ended() ? "had already ended: " : "is ",
                    ShortName(*v1::AppState_descriptor(), response.app().state()), "\n");
  }
  flags.output.Print(after, [&] { return lines; });
  return absl::OkStatus();
}

}  // namespace

void AddCancel(CliCommand& root) {
  const auto flags = std::make_shared<CancelFlags>();
  CliCommand command = root.Add("cancel", "End apps and stop their work",
                                {"fairshare cancel train", "fairshare cancel 41 42"});
  command.Arguments("APP", flags->apps, "Ids or names");
  flags->AddTo(command);
  command.Run([flags] { return Cancel(*flags); });
}

}  // namespace fairshare
