#include "api/enum_names.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "client/follow.h"
#include "client/lookup.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {

namespace {

struct WaitFlags : QueryFlags {
  std::vector<std::string> apps;
};

absl::Status WaitForApps(const WaitFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const std::vector<v1::App> apps, FindApps(client, flags.apps));
  v1::ListAppsResponse after;
  std::string lines;
  for (const v1::App& app : apps) {
    ASSIGN_OR_RETURN(const uint64_t cursor, CursorOfApp(client, app.id()));
    ASSIGN_OR_RETURN(const v1::App ended,
                     FollowApp(client, app.id(), cursor, [](const v1::Allocation& /*any*/) {}));
    *after.add_apps() = ended;
    absl::StrAppend(&lines, "app ", ended.id(), " (", Printable(ended.name()), ") ",
                    ShortName(*v1::AppState_descriptor(), ended.state()), ": ", TallyText(ended),
                    "\n");
    const v1::ExplainAppResponse why =
        ended.failed() == 0 ? v1::ExplainAppResponse()
                            : ExplainById(client, app.id()).value_or(v1::ExplainAppResponse());
    lines += FailuresView(why.failures());
    if (why.failures().empty() && !ended.reason().empty())
      absl::StrAppend(&lines, "  ", Printable(ended.reason()), "\n");
  }
  flags.output.Print(after, [&] { return lines; });
  return std::ranges::all_of(after.apps(), [](const v1::App& app) { return HasSucceeded(app); })
             ? absl::OkStatus()
             : FailedQuietly();
}

}  // namespace

void AddWait(CliCommand& root) {
  const auto flags = std::make_shared<WaitFlags>();
  CliCommand command =
      root.Add("wait", "Wait for apps to end. The status is 0 only if all their work succeeded",
               {"fairshare wait sweep && ./plot.py"});
  command.Arguments("APP", flags->apps, "Ids or names");
  flags->AddTo(command);
  command.Run([flags] { return WaitForApps(*flags); });
}

}  // namespace fairshare
