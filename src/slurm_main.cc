// Slurm's commands alone. Tools call them in loops, and this starts in a tenth of the time that the
// whole program takes to load the libraries of the daemon.
#include <iostream>

#include "client/process_setup.h"
#include "slurm/dispatch.h"

// For cmake/quick_start.cmake.
extern "C" void DoNothing() {}

// NOLINTNEXTLINE(bugprone-exception-escape): an exception here is a bug, and should leave a core.
int main(int argc, char** argv) {
  fairshare::SetUpLibraries();
  if (const std::optional<int> status = fairshare::slurm::RunByName(argc, argv)) return *status;
  std::cerr
      << "fairshare-slurm: run it through a link with the name of a command, such as sbatch\n";
  return 2;
}
