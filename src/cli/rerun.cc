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
  bool new_environment = false;
};

// Those whose last attempt failed.
absl::StatusOr<std::vector<int64_t>> FailedIndexes(Client& client, const v1::App& app,
                                                   const std::string& request) {
  if (!app.has_ended())
    return WrongState("app ", app.id(), " has not ended, so name the indexes with --index");
  ASSIGN_OR_RETURN(const std::vector<v1::Allocation> allocations,
                   AllocationsOfApp(client, app.id()));
  std::map<std::pair<std::string, int64_t>, bool> last;
  for (const v1::Allocation& allocation : allocations)
    last[{allocation.request(), allocation.index()}] =
        IsFailure(allocation.end_reason()) || allocation.given_up();
  std::vector<int64_t> failed;
  int64_t in_all = 0;
  for (const auto& [which, has_failed] : last) {
    if (!has_failed) continue;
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

// The daemon shows an environment only to its user, and not for ever.
absl::Status FillEnvironment(const RerunFlags& flags, Client& client, uint64_t app,
                             v1::Command& command) {
  v1::GetAppRequest question;
  question.set_app_id(app);
  ASSIGN_OR_RETURN(const auto answer, client.Call<v1::GetAppResponse>(question));
  const uint64_t erased = command.environment_digest();
  command.clear_environment_digest();
  if (!answer.own()) {
    return flags.new_environment
               ? absl::OkStatus()
               : WrongState("only its own user can give app ", app,
                            " its environment again; --new-environment runs it with none");
  }
  if (!flags.new_environment && erased == 0) return absl::OkStatus();
  const Environment here(EnvironmentToSend());
  if (!flags.new_environment && here.Digest() != erased)
    return WrongState("the environment of app ", app,
                      " has been erased, and this shell's is not the same; --new-environment runs "
                      "it with this one");
  command.clear_environment();
  CopyMap(here.variables(), *command.mutable_environment());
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
  RETURN_IF_ERROR(FillEnvironment(flags, client, app.id(), *request.mutable_command()));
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
      .Option("--request", "NAME", flags->request, "Which request, if there are several")
      .Flag("--new-environment", flags->new_environment,
            "Give it this shell's variables instead of those that it had");
  flags->AddTo(command);
  command.Run([flags] { return RunAgain(*flags); });
}

}  // namespace fairshare
