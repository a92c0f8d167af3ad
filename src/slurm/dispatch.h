// Runs one of Slurm's commands, if the binary was started under its name.
#pragma once

#include <optional>

namespace fairshare::slurm {

// The exit status, or nothing if the name is none of theirs.
std::optional<int> RunByName(int argc, char** argv);

}  // namespace fairshare::slurm
