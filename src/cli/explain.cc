#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "client/lookup.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct ExplainFlags : QueryFlags {
  std::string app;
};

absl::Status ExplainApp(const ExplainFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  ASSIGN_OR_RETURN(const auto response, ExplainById(client, app.id()));
  flags.output.Print(response, [&] {
    return ExplanationView(response.app(), response.reasons(), response.failures());
  });
  return absl::OkStatus();
}

}  // namespace

void AddExplain(CliCommand& root) {
  const auto flags = std::make_shared<ExplainFlags>();
  CliCommand command =
      root.Add("explain", "Say why an app waits or failed, and what would change that",
               {"fairshare explain train"});
  command.Argument("APP", flags->app, "Its id or name");
  flags->AddTo(command);
  command.Run([flags] { return ExplainApp(*flags); });
}

}  // namespace fairshare
