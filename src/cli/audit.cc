#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

absl::Status RunAudit(const QueryFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto audit, client.Call<v1::AuditResponse>(v1::AuditRequest()));
  flags.output.Print(audit, [&] {
    return audit.ok() ? "ok: every cached total and order agrees with the allocations\n"
                      : absl::StrJoin(audit.problems(), "\n") + "\n";
  });
  return audit.ok() ? absl::OkStatus()
                    : absl::InternalError("the audit failed, which is a bug in the daemon");
}

}  // namespace

void AddAudit(CliCommand& root) {
  const auto flags = std::make_shared<QueryFlags>();
  CliCommand command =
      root.Add("audit", "Recompute the daemon's cached totals and compare", {"fairshare audit"});
  flags->AddTo(command);
  command.Run([flags] { return RunAudit(*flags); });
}

}  // namespace fairshare
