#include <iostream>
#include <map>
#include <set>

#include "api/specs.h"
#include "api/to_proto.h"
#include "base/duration.h"
#include "cli/commands.h"
#include "cli/submission.h"
#include "client/follow.h"
#include "client/lookup.h"

namespace fairshare {

namespace {

struct RerunFlags : QueryFlags {
  std::string app;
  std::string request;
  std::vector<int64_t> indexes;
  bool new_environment = false;
  std::optional<absl::Duration> time_limit;
  std::string resources;
};

// Those whose last attempt failed and, if it was cancelled, those that never got to their end.
absl::StatusOr<std::vector<int64_t>> IndexesToRepeat(Client& client, const v1::App& app,
                                                     const std::vector<v1::Request>& parts) {
  if (!app.has_ended())
    return WrongState("app ", app.id(), " has not ended, so name the indexes with --index");
  ASSIGN_OR_RETURN(const std::vector<v1::Allocation> allocations,
                   AllocationsOfApp(client, app.id()));
  std::map<int64_t, const v1::Allocation*> last;
  std::set<std::pair<std::string, int64_t>> seen;
  for (const v1::Allocation& allocation : allocations) {
    seen.emplace(allocation.request(), allocation.index());
    if (std::ranges::count(parts, allocation.request(), &v1::Request::name) > 0)
      last[allocation.index()] = &allocation;
  }
  if (std::ssize(seen) < app.finished() + app.failed())
    return WrongState("some of the history of app ", app.id(),
                      " has been dropped, so name the indexes with --index");
  const bool resumes = app.state() == v1::APP_STATE_CANCELLED;
  std::vector<int64_t> indexes;
  for (const v1::Request& part : parts) {
    for (int64_t position = 0; position < part.count(); ++position) {
      const int64_t index =
          part.indexes().empty() ? position : part.indexes(static_cast<int>(position));
      const v1::Allocation& attempt =
          last.contains(index) ? *last[index] : v1::Allocation::default_instance();
      if (resumes ? attempt.end_reason() != v1::END_REASON_COMPLETED
                  : IsFailure(attempt.end_reason()) || attempt.given_up())
        indexes.push_back(index);
    }
  }
  std::ranges::sort(indexes);
  if (indexes.empty())
    return WrongState("nothing of app ", app.id(), " failed; name the indexes with --index");
  return indexes;
}

absl::Status ChangeNeeds(const RerunFlags& flags, Client& client, v1::Request& request) {
  if (flags.time_limit) request.set_time_limit_seconds(absl::ToDoubleSeconds(*flags.time_limit));
  ASSIGN_OR_RETURN(const NamedAmounts changed, ParseResources(flags.resources, client));
  NamedAmounts amounts = ToMap(request.resources());
  const auto is_model = [](const auto& amount) { return IsModelKind(amount.first); };
  if (std::ranges::any_of(changed, is_model)) amounts.erase("gpu");
  if (std::ranges::any_of(changed, is_model) || changed.contains("gpu"))
    std::erase_if(amounts, is_model);
  request.clear_resources();
  CopyMap(amounts, *request.mutable_resources());
  CopyMap(changed, *request.mutable_resources());
  return absl::OkStatus();
}

// The daemon shows an environment only to its user, and not for ever.
absl::Status FillEnvironment(const RerunFlags& flags, Client& client, uint64_t app,
                             v1::Command& command) {
  v1::GetAppRequest question;
  question.set_app_id(app);
  ASSIGN_OR_RETURN(const auto answer, client.Call<v1::GetAppResponse>(question));
  // Nobody will be there to give it any.
  command.clear_input();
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
  CopyMap(here, *command.mutable_environment());
  return absl::OkStatus();
}

// What has not started yet must still wait for what it was to wait for.
absl::Status KeepDependencies(Client& client, const v1::App& app, v1::SubmitAppRequest& again) {
  v1::GetAppRequest question;
  question.set_app_id(app.id());
  ASSIGN_OR_RETURN(const auto answer, client.Call<v1::GetAppResponse>(question));
  for (const v1::Dependency& dependency : answer.after()) {
    if (!app.has_started() || (dependency.by_index() && app.state() == v1::APP_STATE_CANCELLED))
      *again.add_after() = dependency;
  }
  return absl::OkStatus();
}

absl::Status RunAgain(RerunFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  v1::SubmitAppRequest again;
  v1::Request& request = *again.add_requests();
  ASSIGN_OR_RETURN(const std::vector<v1::Request> parts,
                   FindRequests(client, app.id(), flags.request));
  request = parts.back();
  request.set_name(parts.front().name());
  RETURN_IF_ERROR(ChangeNeeds(flags, client, request));
  if (!request.has_command() || request.has_keep())
    return WrongState("app ", app.id(), " has no command with a count that you may read");
  if (request.gang() && !flags.indexes.empty())
    return WrongState("a gang runs again only as a whole");
  if (!request.gang()) {
    if (flags.indexes.empty()) {
      ASSIGN_OR_RETURN(flags.indexes, IndexesToRepeat(client, app, parts));
    }
    request.mutable_indexes()->Assign(flags.indexes.begin(), flags.indexes.end());
    request.set_count(request.indexes_size());
  }
  RETURN_IF_ERROR(FillEnvironment(flags, client, app.id(), *request.mutable_command()));
  RETURN_IF_ERROR(KeepDependencies(client, app, again));
  again.set_name(app.name());
  again.set_queue(app.queue());
  again.set_user(app.from_admin() ? "" : app.user());
  again.set_retry_key(UniqueKey());
  *again.mutable_labels() = app.labels();
  again.set_priority(app.priority());
  again.set_weight(app.weight());
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::SubmitAppResponse>(again));
  flags.output.Print(response.app(), [&] { return absl::StrCat(response.app().id(), "\n"); });
  return ReportSubmission(response.app());
}

}  // namespace

void AddRerun(CliCommand& root) {
  const auto flags = std::make_shared<RerunFlags>();
  CliCommand command = root.Add("rerun",
                                "Run an app's failed indexes again, or the rest of a cancelled "
                                "one, as a new app, and print its id",
                                {"fairshare rerun sweep", "fairshare rerun sweep --index 3,10-19"});
  command.Argument("APP", flags->app, "Its id or name")
      .Option("--index", "I,J-K", Into(flags->indexes, ParseIndexes), "These instead")
      .Option("-t,--time-limit", "TIME", Into(flags->time_limit, ParseDuration), "A new one")
      .Option("-r,--resources", "R", flags->resources, "New amounts of these kinds")
      .Option("--request", "NAME", flags->request, "Which request, if there are several")
      .Flag("--new-environment", flags->new_environment,
            "Give it this shell's variables instead of those that it had");
  flags->AddTo(command);
  command.Run([flags] { return RunAgain(*flags); });
}

}  // namespace fairshare
