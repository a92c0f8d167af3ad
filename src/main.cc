#include "cli/commands.h"
#include "client/process_setup.h"
#include "slurm/dispatch.h"

// NOLINTNEXTLINE(bugprone-exception-escape): an exception here is a bug, and should leave a core.
int main(int argc, char** argv) {
  fairshare::SetUpLibraries();
  if (const std::optional<int> status = fairshare::slurm::RunByName(argc, argv)) return *status;
  return fairshare::CliCommand::Main(argc, argv, [](fairshare::CliCommand& root) {
    using namespace fairshare;  // NOLINT(google-build-using-namespace)
    for (const auto add :
         {AddDev,         AddServe,   AddAgent,  AddKube,   AddRun,      AddSubmit,   AddAttach,
          AddExec,        AddForward, AddLogs,   AddWait,   AddApps,     AddDescribe, AddExplain,
          AddAllocations, AddHistory, AddUpdate, AddMove,   AddHold,     AddSignal,   AddRequeue,
          AddCancel,      AddRerun,   AddWhoAmI, AddQueues, AddNodes,    AddUsers,    AddUsage,
          AddDemand,      AddEvents,  AddAudit,  AddConfig, AddSimulate, AddDrive,    AddReplay,
          AddNode,        AddBooking, AddToken,  AddUser,   AddTls,      AddBackup,   AddRestore}) {
      add(root);
    }
  });
}
