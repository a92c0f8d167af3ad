#include "cli/app_choice.h"

#include <iostream>
#include <map>
#include <ranges>
#include <set>

#include "cli/flags.h"

namespace fairshare {

void AppChoice::AddTo(CliCommand& command) {
  command.Arguments("APP", names, "Ids or names; or choose with the next four", /*required=*/false)
      .Option("-u,--user", "NAME", *filter.mutable_user(), "This user's")
      .Option("-q,--queue", "PATH", *filter.mutable_queue(), "Those in or below this queue")
      .Options("--state", "STATES",
               IntoStates(*filter.mutable_states(), *v1::AppState_descriptor()),
               "Pending or running ones")
      .Options("--labels", "K=V,...", IntoLabels(*filter.mutable_labels()),
               "Those with these labels");
}

absl::Status AppChoice::ForEach(Client& client,
                                absl::FunctionRef<absl::Status(const v1::App&)> act) const {
  if (names.empty() == (filter.ByteSizeLong() == 0))
    return WrongUsage("name the apps, or choose them with --user, --queue, --state or --labels");
  if (!names.empty()) {
    return ForEachNamed(names, [&](const std::string& name) {
      ASSIGN_OR_RETURN(const v1::App app, FindApp(client, name));
      return act(app);
    });
  }
  v1::ListAppsRequest live = filter;
  for (const v1::AppState state : {v1::APP_STATE_PENDING, v1::APP_STATE_RUNNING}) {
    if (filter.states().empty()) live.add_states(state);
  }
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListAppsResponse>(live));
  ASSIGN_OR_RETURN(const auto caller, client.Call<v1::GetCallerResponse>(v1::GetCallerRequest()));
  std::set<std::string> administered;
  for (const v1::UsableQueue& queue : caller.queues()) {
    if (queue.admin()) administered.insert(queue.path());
  }
  std::map<std::string, const v1::App*> chosen;
  std::vector<std::string> ids;
  // The newest first, so that cancelling one does not start another that waits for it.
  for (const v1::App& app : std::views::reverse(list.apps())) {
    const bool may_change = caller.role() != "user" || !filter.user().empty() ||
                            app.user() == caller.name() || administered.contains(app.queue());
    if (may_change && !app.has_ended()) chosen[ids.emplace_back(absl::StrCat(app.id()))] = &app;
  }
  if (ids.empty()) std::cerr << "No live app matches.\n";
  return ForEachNamed(ids, [&](const std::string& id) { return act(*chosen[id]); });
}

}  // namespace fairshare
