// What the agent and a supervisor agree on. The supervisor links nothing but the standard library.
//
// A supervisor starts with three descriptors beyond the standard ones. It holds the control pipe
// open for as long as it lives, so any agent can tell from that whether it does.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fairshare::supervisor {

inline constexpr int kLaunchDescriptor = 3;     // A Launch, encoded.
inline constexpr int kControlDescriptor = 4;    // A named pipe, for orders.
inline constexpr int kDirectoryDescriptor = 5;  // The allocation's directory, for the files below.

inline constexpr char kWarn = 'w';
inline constexpr char kStop = 's';
inline constexpr char kLimit = 'l';  // Milliseconds follow, as an int64_t.

inline constexpr const char* kStdoutFile = "stdout";
inline constexpr const char* kStderrFile = "stderr";
// Pairs of int64_t: the sizes of those two, each time that the other stream had its turn.
inline constexpr const char* kTurnsFile = "turns";

// The rest are symbolic links, which are made in one step and need no free block.
// It is there from just before the command starts.
inline constexpr const char* kStartedLink = "started";
// The user's own output file: its inode, the offset at which this command began, and its path.
inline constexpr const char* kOutputLink = "output";
inline constexpr const char* kRefusalLink = "refusal";
// A Result, made last.
inline constexpr const char* kExitLink = "exit";

// It is stored, so the numbers never change.
enum class Cause : uint8_t { kItself, kWarning, kShutdown, kStopOrder, kTimeLimit, kRefusal };

struct Result {
  int code = 0;
  Cause cause = Cause::kItself;
  // Each is -1 if it is not known.
  int64_t ran_ms = -1;
  int64_t ended_ms = -1;    // Since the machine booted.
  int64_t output_end = -1;  // The size of the user's own file then.
};

// Setting the machine's clock does not move it.
int64_t MillisecondsSinceBoot();

std::string Encode(const Result& result);
// Nothing if the link is missing.
std::optional<Result> ReadResult(int directory);
// Empty if it is missing.
std::string ReadLink(int directory, const char* name);

// systemd sends this to every process of the commands' unit at a shutdown. Only supervisors heed
// it, so they can stop their commands in the usual way.
inline constexpr int kShutdownSignal = SIGURG;

// As a shell has them.
inline constexpr int kCannotRun = 126;
inline constexpr int kNoSuchProgram = 127;
inline constexpr int kKilledBySignal = 128;

struct Launch {
  // Calls `visit` with each field, in the order of the encoding.
  template <typename Self, typename Visitor>
  static void ForEachField(Self& self, Visitor visit) {
    visit(self.arguments), visit(self.environment), visit(self.directory), visit(self.umask);
    visit(self.outputs), visit(self.output_is_default), visit(self.merges_streams),
        visit(self.most_log_bytes);
    visit(self.user), visit(self.group), visit(self.groups), visit(self.hidden_devices);
    visit(self.cgroup), visit(self.supervisors_cgroup), visit(self.memory_bytes),
        visit(self.cpu_thousandths);
    visit(self.grace_ms), visit(self.time_limit_ms);
  }

  std::vector<std::string> arguments;
  std::vector<std::string> environment;  // "NAME=value".
  std::string directory;
  int64_t umask = 0;
  std::vector<std::string> outputs;  // The first that can be opened is used.
  int64_t output_is_default = 0;
  int64_t merges_streams = 0;
  int64_t most_log_bytes = 0;  // 0 for as much as the disk can spare.
  int64_t user = -1;           // -1 keeps the supervisor's own account.
  int64_t group = -1;
  std::vector<int64_t> groups;
  std::vector<std::string> hidden_devices;
  std::string cgroup;              // A directory to make, if any.
  std::string supervisors_cgroup;  // One to move into, if any.
  int64_t memory_bytes = 0;
  int64_t cpu_thousandths = 0;
  int64_t grace_ms = 0;
  int64_t time_limit_ms = 0;  // 0 for none.
};

// Each text or number ends in a NUL, and a list starts with its length.
std::string Encode(const Launch& launch);
Launch Decode(const std::string& bytes);

}  // namespace fairshare::supervisor
