#include "api/specs.h"
#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/table.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct UsersFlags : QueryFlags {
  v1::ListUsersRequest request;
};

std::string UsersView(const v1::ListUsersResponse& list, const KindTable& kinds) {
  using enum Table::Column;
  Table table({{"QUEUE", kText},
               {"WHO", kText},
               {"APPS", kNumber},
               {"RUNNING", kNumber},
               {"PENDING", kNumber},
               {"USAGE", kText},
               {"OWED", kNumber},
               {"DELIVERED/DUE", kText},
               {"LIMIT", kText}});
  for (const auto* const accounts : {&list.users(), &list.groups()}) {
    for (const v1::Account& account : *accounts) {
      std::string limit = kinds.Format(ToMap(account.max()));
      if (account.has_max_apps())
        absl::StrAppend(&limit, limit.empty() ? "" : ",", "apps=", account.max_apps());
      table.Add({account.queue(), (accounts == &list.users() ? "user " : "group ") + account.name(),
                 absl::StrCat(account.apps()), absl::StrCat(account.running()),
                 absl::StrCat(account.pending()),
                 account.usage().empty() ? "-" : kinds.Format(ToMap(account.usage())),
                 OwedCell(account.owed_hours(), kinds),
                 DeliveredGauge(account.delivered_hours(), account.due_hours(), kinds), limit});
    }
  }
  return table.Render();
}

absl::Status Users(const UsersFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListUsersResponse>(flags.request));
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  flags.output.Print(list, [&] { return UsersView(list, kinds); });
  return absl::OkStatus();
}

}  // namespace

void AddUsers(CliCommand& root) {
  const auto flags = std::make_shared<UsersFlags>();
  CliCommand command =
      root.Add("users", "Show what users and groups hold, are owed and are allowed",
               {"fairshare users", "fairshare users --queue research"});
  command
      .Option("-q,--queue", "PATH", *flags->request.mutable_queue(),
              "Totals over this queue (root), and the limits below it")
      .Option("-u,--user", "NAME", *flags->request.mutable_name(),
              "Only this user or group, in every queue");
  flags->AddTo(command);
  command.Run([flags] { return Users(*flags); });
}

}  // namespace fairshare
