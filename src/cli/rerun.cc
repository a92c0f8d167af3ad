#include <iostream>
#include <map>

#include "api/specs.h"
#include "api/to_proto.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/lookup.h"
#include "cli/submission.h"

namespace fairshare {

namespace {

struct RerunFlags : QueryFlags {
  std::string app;
  std::string request;
  std::vector<int64_t> indexes;
};

// Those whose last attempt failed.
absl::StatusOr<std::vector<int64_t>> FailedIndexes(Client& client, const v1::App& app,
                                                   const std::string& request) {
  if (!app.has_ended())
    return WrongState("app ", app.id(), " has not ended, so name the indexes with --index");
  ASSIGN_OR_RETURN(const std::vector<v1::Allocation> allocations,
                   AllocationsOfApp(client, app.id()));
  std::map<std::pair<std::string, int64_t>, v1::EndReason> last;
  for (const v1::Allocation& allocation : allocations)
    last[{allocation.request(), allocation.index()}] = allocation.end_reason();
  std::vector<int64_t> failed;
  int64_t in_all = 0;
  for (const auto& [which, reason] : last) {
    if (!IsFailure(reason)) continue;
    ++in_all;
    if (which.first == request) failed.push_back(which.second);
  }
  if (in_all < app.failed())
    return WrongState("some of the failures of app ", app.id(),
                      " have been forgotten, so name the indexes with --index");
  if (failed.empty())
    return WrongState("nothing of app ", app.id(), " failed; name the indexes with --index");
  return failed;
}

// The daemon erases an app's environment when it ends, and shows it only to its user.
absl::Status FillEnvironment(Client& client, uint64_t app, v1::Command& command) {
  if (!command.environment().empty()) return absl::OkStatus();
  v1::GetAppRequest question;
  question.set_app_id(app);
  ASSIGN_OR_RETURN(const auto answer, client.Call<v1::GetAppResponse>(question));
  if (answer.own()) CopyMap(EnvironmentToSend(), *command.mutable_environment());
  std::cerr << (answer.own() ? "It gets this shell's environment, as the old one has been erased.\n"
                             : "It gets no environment, as it is another user's.\n");
  return absl::OkStatus();
}

absl::Status RunAgain(RerunFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  v1::SubmitAppRequest again;
  v1::Request& request = *again.add_requests();
  ASSIGN_OR_RETURN(request, FindRequest(client, app.id(), flags.request));
  if (!request.has_command() || request.has_keep())
    return WrongState("app ", app.id(), " has no command with a count that you may read");
  if (request.gang() && !flags.indexes.empty())
    return WrongState("a gang runs again only as a whole");
  if (!request.gang()) {
    if (flags.indexes.empty()) {
      ASSIGN_OR_RETURN(flags.indexes, FailedIndexes(client, app, request.name()));
    }
    request.mutable_indexes()->Assign(flags.indexes.begin(), flags.indexes.end());
    request.set_count(request.indexes_size());
  }
  RETURN_IF_ERROR(FillEnvironment(client, app.id(), *request.mutable_command()));
  again.set_name(app.name());
  again.set_queue(app.queue());
  again.set_user(app.from_admin() ? "" : app.user());
  again.set_retry_key(UniqueKey());
  *again.mutable_labels() = app.labels();
  again.set_priority(app.priority());
  again.set_weight(app.weight());
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::SubmitAppResponse>(again));
  ReportSubmission(response.app());
  flags.output.Print(response.app(), [&] { return absl::StrCat(response.app().id(), "\n"); });
  return absl::OkStatus();
}

}  // namespace

void AddRerun(CliCommand& root) {
  const auto flags = std::make_shared<RerunFlags>();
  CliCommand command =
      root.Add("rerun", "Run an app's failed indexes again, as a new app, and print its id",
               {"fairshare rerun sweep", "fairshare rerun sweep --index 3,10-19"});
  command.Argument("APP", flags->app, "Its id or name")
      .Option("--index", "I,J-K", Into(flags->indexes, ParseIndexes), "These instead")
      .Option("--request", "NAME", flags->request, "Which request, if there are several");
  flags->AddTo(command);
  command.Run([flags] { return RunAgain(*flags); });
}

}  // namespace fairshare
