#include "base/text.h"
#include "cli/app_choice.h"
#include "cli/commands.h"
#include "cli/flags.h"

namespace fairshare {

namespace {

struct HoldFlags : QueryFlags {
  AppChoice apps;
};

absl::Status SetHeld(const HoldFlags& flags, bool held) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  v1::ListAppsResponse after;
  std::string lines;
  const absl::Status status = flags.apps.ForEach(client, [&](const v1::App& app) {
    v1::UpdateAppRequest update;
    update.set_app_id(app.id());
    update.set_held(held);
    ASSIGN_OR_RETURN(const auto response, client.Call<v1::UpdateAppResponse>(update));
    *after.add_apps() = response.app();
    absl::StrAppend(&lines, "app ", app.id(), " (", Printable(app.name()), ") is ",
                    held ? "on hold" : "released",
                    held && response.app().running() > 0 ? "; what runs of it goes on" : "", "\n");
    return absl::OkStatus();
  });
  if (status.ok() || !after.apps().empty()) flags.output.Print(after, [&] { return lines; });
  return status;
}

}  // namespace

void AddHold(CliCommand& root) {
  for (const bool held : {true, false}) {
    const auto flags = std::make_shared<HoldFlags>();
    CliCommand command =
        held ? root.Add("hold", "Keep apps from starting any more work",
                        {"fairshare hold sweep", "fairshare hold --labels project=x"})
             : root.Add("release", "Let apps that are on hold go on", {"fairshare release sweep"});
    flags->apps.AddTo(command);
    flags->AddTo(command);
    command.Run([flags, held] { return SetHeld(*flags, held); });
  }
}

}  // namespace fairshare
