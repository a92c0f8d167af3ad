#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "client/lookup.h"

namespace fairshare {

namespace {

struct RequeueFlags : QueryFlags {
  std::string app;
  std::vector<int64_t> indexes;
};

absl::Status PutBack(const RequeueFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  v1::RequeueAppRequest request;
  request.set_app_id(app.id());
  request.mutable_indexes()->Assign(flags.indexes.begin(), flags.indexes.end());
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::RequeueAppResponse>(request));
  flags.output.Print(response.app(), [&] { return AppLine(response.app()); });
  return absl::OkStatus();
}

}  // namespace

void AddRequeue(CliCommand& root) {
  const auto flags = std::make_shared<RequeueFlags>();
  CliCommand command =
      root.Add("requeue", "Stop what an app runs, and put it back in line under the same id",
               {"fairshare requeue train"});
  command.Argument("APP", flags->app, "Its id or name")
      .Option("--index", "I,J-K", Into(flags->indexes, ParseIndexes), "Only these indexes");
  flags->AddTo(command);
  command.Run([flags] { return PutBack(*flags); });
}

}  // namespace fairshare
