#include "absl/strings/str_join.h"
#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/times.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {

namespace {

std::string CallerView(const v1::GetCallerResponse& caller, const KindTable& kinds) {
  FieldList fields;
  fields.Add("name", caller.name())
      .Add("role", caller.role())
      .Add("groups", absl::StrJoin(caller.groups(), ", "));
  fields.Add("signed in", caller.vouched_by().empty()
                              ? "with a token"
                              : "as a Unix account of " + caller.vouched_by());
  if (caller.has_expires() && caller.vouched_by().empty())
    fields.Add("expires", TimeText(caller.expires()));
  fields.Add("default queue", caller.default_queue());
  if (caller.queues().empty())
    return fields.Render() + "There is no queue that this token may submit to.\n";
  using enum Table::Column;
  Table table({{"QUEUE", kText},
               {"MAX TIME LIMIT", kNumber},
               {"DEFAULT TIME LIMIT", kNumber},
               {"DEFAULT RESOURCES", kText},
               {"LIMITS", kText}});
  for (const v1::UsableQueue& queue : caller.queues())
    table.Add(
        {queue.path() + (queue.admin() ? " (admin)" : ""),
         queue.has_max_time_limit_seconds() ? Seconds(queue.max_time_limit_seconds()) : "-",
         queue.has_default_time_limit_seconds() ? Seconds(queue.default_time_limit_seconds()) : "-",
         queue.default_resources().empty() ? "-" : kinds.Format(ToMap(queue.default_resources())),
         absl::StrJoin(queue.limits(), "; ")});
  return fields.Render() + "\n" + table.Render();
}

absl::Status WhoAmI(const QueryFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto caller, client.Call<v1::GetCallerResponse>(v1::GetCallerRequest()));
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  flags.output.Print(caller, [&] { return CallerView(caller, kinds); });
  return absl::OkStatus();
}

}  // namespace

void AddWhoAmI(CliCommand& root) {
  const auto flags = std::make_shared<QueryFlags>();
  CliCommand command = root.Add(
      "whoami", "Show who you are to the daemon, and your queues and limits", {"fairshare whoami"});
  flags->AddTo(command);
  command.Run([flags] { return WhoAmI(*flags); });
}

}  // namespace fairshare
