#include "slurm/dispatch.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/exit_status.h"
#include "slurm/commands.h"

namespace fairshare::slurm {

namespace {

struct Program {
  absl::string_view name;
  absl::Status (*run)(const Words&);
  // Clients look for these words. Without them they might take a job that is not listed for
  // finished.
  absl::string_view when_unreachable;
};

constexpr auto kPrograms = std::to_array<Program>(
    {{"sbatch", Sbatch, "sbatch: error: Batch job submission failed"},
     {"srun", Srun, "srun: error: Unable to allocate resources"},
     {"salloc", Salloc, "salloc: error: Job submit/allocate failed"},
     {"squeue", Squeue, "slurm_load_jobs error"},
     {"sacct", Sacct, "sacct: error: Problem talking to the database"},
     {"scancel", Scancel, "scancel: error: Kill job error"},
     {"sinfo", Sinfo, "slurm_load_partitions"},
     {"scontrol", Scontrol, "slurm_load_jobs error"},
     {"sshare", Sshare, "sshare: error"},
     {"sacctmgr", Sacctmgr, "sacctmgr: error: Problem talking to the database"}});

}  // namespace

std::optional<int> RunByName(int argc, char** argv) {
  const auto* const program =
      std::ranges::find(kPrograms, program_invocation_short_name, &Program::name);
  if (program == kPrograms.end()) return std::nullopt;
  absl::Status status = program->run({argv + 1, argv + argc});
  if (status == FailWith("", 0)) status = absl::OkStatus();
  if (!std::cout.flush()) status.Update(absl::UnknownError("cannot write to standard output"));
  if (const std::optional<int> own = QuietStatusOf(status)) return own;
  if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status))
    std::cerr << program->when_unreachable
              << ": Unable to contact slurm controller (connect failure)\n";
  for (const absl::string_view line : absl::StrSplit(status.message(), '\n', absl::SkipEmpty()))
    Remark(absl::StrCat("error: ", line));
  return status.ok() ? 0 : 1;
}

}  // namespace fairshare::slurm
