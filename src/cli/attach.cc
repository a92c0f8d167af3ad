#include "cli/attend.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "client/lookup.h"

namespace fairshare {
namespace {

struct AttachFlags {
  std::string app;
  ServerFlags server;
};

absl::Status Attach(const AttachFlags& flags) {
  const Signals signals = Signals::ThatEnd();
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  const bool has_terminal =
      FindRequest(client, app.id(), "").value_or(v1::Request()).command().input() ==
      v1::INPUT_TERMINAL;
  return Attend(signals, client, app, /*shows_own_file=*/true,
                has_terminal ? v1::INPUT_TERMINAL : v1::INPUT_UNSPECIFIED);
}

}  // namespace

void AddAttach(CliCommand& root) {
  const auto flags = std::make_shared<AttachFlags>();
  CliCommand command = root.Add("attach",
                                "Return to an app as `run` would: show its output, return its "
                                "status, and cancel it on Ctrl-C",
                                {"fairshare attach train"});
  command.Argument("APP", flags->app, "Its id or name");
  flags->server.AddTo(command);
  command.Run([flags] { return Attach(*flags); });
}

}  // namespace fairshare
