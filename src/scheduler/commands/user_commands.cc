// The commands that change all the apps of one user.
#include "scheduler/commands/app_commands.h"

namespace fairshare {

void AppCommands::SetGroups(const std::string& user, const std::vector<std::string>& groups) {
  for (App* const app : tables_.apps.Of(user)) {
    if (app->facts.settings.groups == groups) continue;
    Queue& leaf = *app->queue;
    holds_.DropAllOf(*app);
    relocator_.TakeOut(*app);
    app->facts.settings.groups = groups;
    relocator_.PutAllBack([&](const App& /*only*/) -> Queue& { return leaf; });
    tables_.changes.NoteFacts(*app);
  }
}

int64_t AppCommands::ShutOut(const std::string& user, bool stop_running) {
  int64_t count = 0;
  for (App* const app : tables_.apps.Of(user)) {
    app->facts.barred = true;
    tables_.changes.NoteFacts(*app);
    if (!app->live()) continue;
    ++count;
    app->facts.cancellation = "as its user was disabled";
    if (stop_running || app->totals.running() == 0) {
      executor_.EndApp(*app, AppOutcome::kCancelled, EndReason::kCancelled);
    } else {
      for (const std::unique_ptr<Request>& request : app->requests) executor_.Recount(*request, 0);
    }
  }
  return count;
}

}  // namespace fairshare
