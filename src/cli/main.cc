#include "absl/synchronization/mutex.h"
#include "cli/commands.h"

// NOLINTNEXTLINE(bugprone-exception-escape): an exception here is a bug, and should leave a core.
int main(int argc, char** argv) {
  // Debian's Abseil looks for deadlocks even in release builds, which slows gRPC by a quarter.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return fairshare::CliCommand::Main(argc, argv, [](fairshare::CliCommand& root) {
    using namespace fairshare;  // NOLINT(google-build-using-namespace)
    for (const auto add :
         {AddDev,      AddServe,       AddAgent,  AddRun,   AddLogs,   AddWait,   AddQueues,
          AddApps,     AddAllocations, AddNodes,  AddUsers, AddUsage,  AddDemand, AddExplain,
          AddAudit,    AddSubmit,      AddUpdate, AddMove,  AddCancel, AddRerun,  AddConfig,
          AddSimulate, AddDrive,       AddNode,   AddToken, AddTls,    AddBackup}) {
      add(root);
    }
  });
}
