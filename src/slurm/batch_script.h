// A job script, and the #SBATCH lines at its top.
#pragma once

#include "slurm/arguments.h"

namespace fairshare::slurm {

// From the file, or with no name from standard input. A Windows editor's marks are taken out.
absl::StatusOr<std::string> ReadBatchScript(const std::string& path);

// The words of those lines, up to the script's first command.
absl::StatusOr<Words> DirectiveWords(const std::string& script);

// The same script, with its standard input from the file that $SLURM_STDIN_FILE names.
std::string WithInputFromFile(const std::string& script);

}  // namespace fairshare::slurm
