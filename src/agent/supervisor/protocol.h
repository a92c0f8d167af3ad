// What the agent and a supervisor agree on. The supervisor links nothing but the standard library.
//
// A supervisor starts with three descriptors beyond the standard ones. It holds the control pipe
// open for as long as it lives, so any agent can tell from that whether it does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fairshare::supervisor {

inline constexpr int kLaunchDescriptor = 3;     // A Launch, encoded.
inline constexpr int kControlDescriptor = 4;    // A named pipe, for the two orders.
inline constexpr int kDirectoryDescriptor = 5;  // The allocation's directory, for the three files.

inline constexpr char kWarn = 'w';
inline constexpr char kStop = 's';

inline constexpr const char* kStdoutFile = "stdout";
inline constexpr const char* kStderrFile = "stderr";
// A symbolic link, made last, to the exit code, a space, and 1 if it ended on a warning, 2 if at a
// shutdown, or else 0.
inline constexpr const char* kExitFile = "exit";

// As a shell has them.
inline constexpr int kCannotRun = 126;
inline constexpr int kNoSuchProgram = 127;
inline constexpr int kKilledBySignal = 128;

struct Launch {
  // Calls `visit` with each field, in the order of the encoding.
  template <typename Self, typename Visitor>
  static void ForEachField(Self& self, Visitor visit) {
    visit(self.arguments), visit(self.environment), visit(self.directory), visit(self.output),
        visit(self.umask);
    visit(self.user), visit(self.group), visit(self.groups);
    visit(self.cgroup), visit(self.memory_bytes), visit(self.cpu_thousandths), visit(self.grace_ms),
        visit(self.most_log_bytes);
  }

  std::vector<std::string> arguments;
  std::vector<std::string> environment;  // "NAME=value".
  std::string directory;
  std::string output;
  int64_t umask = 0;
  int64_t user = -1;  // -1 keeps the supervisor's own account.
  int64_t group = -1;
  std::vector<int64_t> groups;
  std::string cgroup;  // A directory to make, if any.
  int64_t memory_bytes = 0;
  int64_t cpu_thousandths = 0;
  int64_t grace_ms = 0;
  int64_t most_log_bytes = 0;
};

// Each text or number ends in a NUL, and a list starts with its length.
std::string Encode(const Launch& launch);
Launch Decode(const std::string& bytes);

}  // namespace fairshare::supervisor
