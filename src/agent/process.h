// Starts other programs with nothing of the agent's: no token, descriptor or signal mask.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace fairshare {

// In a session of its own. It gets `descriptors` as 0, 1, 2 and so on, where -1 stands for
// /dev/null.
absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& arguments,
                            const std::vector<int>& descriptors,
                            const std::vector<std::string>& environment = {});

// What the program prints, if it succeeds in time. Otherwise the error has its first line.
absl::StatusOr<std::string> OutputOf(const std::vector<std::string>& arguments,
                                     absl::Duration timeout);

// On this process's own PATH. Empty if it is not there.
std::string FindProgram(const std::string& name);

// Beside this program.
std::string SupervisorPath();

inline constexpr const char* kUsualPath =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

}  // namespace fairshare
