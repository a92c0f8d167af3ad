#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "client/lookup.h"
#include "fairshare/v1/app_service.pb.h"

namespace fairshare {
namespace {

struct MoveFlags : QueryFlags {
  std::string app;
  v1::MoveAppRequest request;
};

absl::Status Move(MoveFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  flags.request.set_app_id(app.id());
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::MoveAppResponse>(flags.request));
  flags.output.Print(response.app(), [&] { return AppLine(response.app()); });
  return absl::OkStatus();
}

}  // namespace

void AddMove(CliCommand& root) {
  const auto flags = std::make_shared<MoveFlags>();
  CliCommand command = root.Add("move", "Move an app, with all that it runs, to another leaf",
                                {"fairshare move train research.vision"});
  command.Argument("APP", flags->app, "Its id or name")
      .Argument("QUEUE", *flags->request.mutable_queue(), "The leaf");
  flags->AddTo(command);
  command.Run([flags] { return Move(*flags); });
}

}  // namespace fairshare
