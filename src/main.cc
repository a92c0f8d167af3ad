#include <openssl/crypto.h>

#include "absl/synchronization/mutex.h"
#include "cli/commands.h"
#include "slurm/dispatch.h"

// NOLINTNEXTLINE(bugprone-exception-escape): an exception here is a bug, and should leave a core.
int main(int argc, char** argv) {
  // gRPC's threads outlive main, and would race with OpenSSL's cleaning up at exit.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  // Debian's Abseil looks for deadlocks even in release builds, which slows gRPC by a quarter.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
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

#ifdef __SANITIZE_ADDRESS__
// Debian's c-ares loses a few bytes when it first resolves a name.
extern "C" const char* __lsan_default_suppressions() { return "leak:libcares"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
#endif
