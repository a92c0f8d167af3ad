// What the agent and a supervisor agree on. The supervisor links nothing but the standard library.
//
// A supervisor starts with three descriptors beyond the standard ones. It holds the control pipe
// open for as long as it lives, so any agent can tell from that whether it does.
#pragma once

#include <sys/un.h>

#include <array>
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
// Twenty digits follow. The supervisor connects to the socket of that name in its directory.
inline constexpr char kSession = 'c';
inline constexpr size_t kSessionDigits = 20;

inline constexpr const char* kStdoutFile = "stdout";
inline constexpr const char* kStderrFile = "stderr";
// Pairs of int64_t: the sizes of those two, each time that the other stream had its turn.
inline constexpr const char* kTurnsFile = "turns";

// Threes of int64_t: the same sizes, and the milliseconds since 1970 by which they were reached.
inline constexpr const char* kStampsFile = "stamps";
// Two int64_t: the peak of its memory in bytes, and its processor time in milliseconds, so far.
inline constexpr const char* kUseFile = "use";
// The end of the output of a command that failed.
inline constexpr const char* kTailFile = "tail";
inline constexpr size_t kTailBytes = 1024;
// The rest are symbolic links, which are made in one step and need no free block.
// It is there from just before the command starts.
inline constexpr const char* kStartedLink = "started";
// The user's own output file: its inode, the offset at which this command began, and its path.
inline constexpr const char* kOutputLink = "output";
// Why it did not start, or what its exit status does not say.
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
  int64_t signal = -1;
  int64_t peak_memory = -1;
  int64_t cpu_ms = -1;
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

// The value with which a signal is queued if the allocation's steps get it too. What has started a
// step then need not pass it on.
inline constexpr int kStepsHaveItToo = 0x73746570;

// As a shell has them.
inline constexpr int kCannotRun = 126;
inline constexpr int kNoSuchProgram = 127;
inline constexpr int kKilledBySignal = 128;

// As in the API.
inline constexpr int64_t kNoInput = 0;
inline constexpr int64_t kPipe = 1;
inline constexpr int64_t kTerminal = 2;

struct Launch {
  // Calls `visit` with each field, in the order of the encoding. A supervisor outlives an upgrade,
  // so new ones go last.
  template <typename Self, typename Visitor>
  static void ForEachField(Self& self, Visitor visit) {
    visit(self.arguments), visit(self.environment), visit(self.directory), visit(self.umask);
    visit(self.outputs), visit(self.output_is_default), visit(self.merges_streams),
        visit(self.most_log_bytes);
    visit(self.user), visit(self.group), visit(self.groups), visit(self.hidden_devices);
    visit(self.cgroup), visit(self.supervisors_cgroup), visit(self.memory_bytes),
        visit(self.cpu_thousandths);
    visit(self.grace_ms), visit(self.time_limit_ms);
    visit(self.own_variables), visit(self.starter), visit(self.wrapper), visit(self.script),
        visit(self.script_place);
    visit(self.error), visit(self.truncates_output), visit(self.input), visit(self.is_idle);
    visit(self.warning_signal), visit(self.warning_ms), visit(self.warns_steps);
    visit(self.session), visit(self.replaces_environment), visit(self.signal),
        visit(self.signals_command), visit(self.signals_steps);
    visit(self.signals_descendants), visit(self.stop_note);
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
  int64_t time_limit_ms = 0;               // 0 for none.
  std::vector<std::string> own_variables;  // The names of those that the node has set.
  std::string starter;                     // A program that is given all the rest to start.
  std::vector<std::string> wrapper;        // What goes before the arguments, to enter a container.
  std::string script;
  int64_t script_place = -1;  // The argument that becomes the path of a file with that script.
  std::string error;
  int64_t truncates_output = 0;
  int64_t input = kNoInput;
  int64_t is_idle = 0;  // It only keeps room for sessions.
  int64_t warning_signal = 0;
  int64_t warning_ms = 0;
  int64_t warns_steps = 0;
  std::string stop_note;
  // The rest are only for sessions. With a signal it is only that.
  std::string session;  // Its key. Empty for the command's own input.
  int64_t replaces_environment = 0;
  int64_t signal = 0;
  int64_t signals_command = 0;
  int64_t signals_steps = 0;  // Those whose key starts with `session`.
  int64_t signals_descendants = 0;
};

// Each text or number ends in a NUL, and a list starts with its length.
std::string Encode(const Launch& launch);
Launch Decode(const std::string& bytes);

// On a session's socket the agent sends a file with a Launch. It gets back the four descriptors
// below, of which any may be missing. Then it sends single bytes: a signal's number, or one of
// these. The supervisor's one byte is the exit status.
inline constexpr char kEndOfInput = 100;
inline constexpr char kHangUp = 101;   // The client has gone for good.
inline constexpr char kGoAhead = 102;  // The terminal has its size.
// The input or the terminal, the output, the error, and a file in which agents count the bytes of
// input.
using SessionEnds = std::array<int, 4>;
inline constexpr SessionEnds kNoEnds = {-1, -1, -1, -1};
bool SendEnds(int socket, const SessionEnds& ends);
std::optional<SessionEnds> ReceiveEnds(int socket);
// It works however long the directory's path is.
sockaddr_un SocketIn(int directory, const std::string& name);
// All that the file holds.
std::string ContentOf(int file);

}  // namespace fairshare::supervisor
