// Runs one command, and outlives the agent to keep its time limit, its output and its result.

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <limits>
#include <optional>
#include <tuple>

#include "agent/supervisor/cgroup.h"
#include "agent/supervisor/command.h"
#include "agent/supervisor/devices.h"
#include "agent/supervisor/family.h"
#include "agent/supervisor/log.h"
#include "agent/supervisor/setting.h"

namespace fairshare::supervisor {
namespace {

// All times are in milliseconds.
constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
// A stop that follows a warning's grace by less than this belongs to that warning.
constexpr int64_t kLateOrder = 5000;
constexpr int64_t kBetweenKills = 20;
// For a tee or the like to finish writing, once the command has ended.
constexpr int64_t kForLeftovers = 1000;
// Moving into another cgroup takes milliseconds, which a short command need not wait for.
constexpr int64_t kBeforeMoving = 100;
constexpr int64_t kLongestWait = 3'600'000;

sigset_t Block(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  sigprocmask(SIG_BLOCK, &set, nullptr);  // NOLINT(concurrency-mt-unsafe)
  return set;
}

class Supervisor {
 public:
  explicit Supervisor(Launch launch) : launch_(std::move(launch)) {}

  Result Run() {
    const sigset_t signals =
        Block({SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ, kShutdownSignal});
    signals_ = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    // Before the output is opened, which may be /dev/stdout.
    dup2(log_.sink(Log::kOut), STDOUT_FILENO);
    dup2(log_.sink(launch_.merges_streams != 0 ? Log::kOut : Log::kErr), STDERR_FILENO);
    const Setting setting(launch_);
    if (!setting.refusal().empty()) return Refuse(setting.refusal());
    if (!setting.note().empty()) log_.Append(Log::kErr, Line(setting.note()));
    if (symlinkat("1", kDirectoryDescriptor, kStartedLink) != 0)
      return Refuse("the node's disk is full");
    Start(setting.output());
    if (command_ < 0) return Refuse("the node cannot start another process");

    while (Reap()) Wait();
    result_.ended_ms = MillisecondsSinceBoot();
    result_.ran_ms = result_.ended_ms - started_;
    while (log_.Pump()) {
    }
    if (const std::string note = family_.OutOfMemoryNote(); !note.empty()) {
      const std::string line = Line(note);
      if (write(setting.output(), line.data(), line.size()) < 0) log_.Append(Log::kErr, line);
    }
    result_.output_end = setting.OutputSize();
    return result_;
  }

 private:
  static std::string Line(const std::string& text) { return "fairshare: " + text + "\n"; }

  Result Refuse(const std::string& why) {
    constexpr size_t kMostBytes = 1000;
    log_.Append(Log::kErr, Line(why));
    std::ignore = symlinkat(why.substr(0, kMostBytes).c_str(), kDirectoryDescriptor, kRefusalLink);
    return {kCannotRun, Cause::kRefusal};
  }

  void Start(int output) {
    started_ = MillisecondsSinceBoot();
    if (!launch_.supervisors_cgroup.empty()) move_at_ = started_ + kBeforeMoving;
    command_ = family_.Fork();
    if (command_ != 0) return;
    if (output >= 0) {
      dup2(output, STDOUT_FILENO);
      dup2(output, STDERR_FILENO);
    }
    BecomeCommand(launch_);
  }

  bool IsWarned() const {
    return warned_ && MillisecondsSinceBoot() < *warned_ + launch_.grace_ms + kLateOrder;
  }
  bool IsEnding() const { return kill_at_ != kNever; }
  int64_t Deadline() const {
    return IsEnding() || launch_.time_limit_ms == 0 ? kNever : started_ + launch_.time_limit_ms;
  }

  // Returns whether any of the family is left.
  bool Reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      if (ended != command_) continue;
      result_.code = WIFSIGNALED(status) ? kKilledBySignal + WTERMSIG(status) : WEXITSTATUS(status);
      if (IsWarned() && result_.cause != Cause::kTimeLimit) result_.cause = Cause::kWarning;
      // A shell may die of SIGTERM at once, while what it started is still saving its work.
      if (!IsEnding())
        kill_at_ =
            IsWarned() ? *warned_ + launch_.grace_ms : MillisecondsSinceBoot() + kForLeftovers;
    }
    return ended == 0;
  }

  void Warn() {
    if (IsEnding() || IsWarned()) return;
    Family::Terminate(command_);
    warned_ = MillisecondsSinceBoot();
  }

  // What has ended by itself in the meantime keeps its result.
  void Stop(Cause cause) {
    if (!Reap() || IsEnding()) return;
    result_.cause = cause;
    if (!IsWarned()) Family::Terminate(command_);
    kill_at_ = (IsWarned() ? *warned_ : MillisecondsSinceBoot()) + launch_.grace_ms;
  }

  void Wait() {
    const int64_t now = MillisecondsSinceBoot();
    if (now >= kill_at_) family_.Kill();
    if (now >= move_at_) {
      WriteSetting(launch_.supervisors_cgroup + "/cgroup.procs", "0");
      move_at_ = kNever;
    }
    const int64_t next = std::min({std::max(kill_at_, now + kBetweenKills), Deadline(), move_at_});
    std::array<pollfd, 4> sources = {{{log_.source(Log::kOut), POLLIN},
                                      {log_.source(Log::kErr), POLLIN},
                                      {kControlDescriptor, POLLIN},
                                      {signals_, POLLIN}}};
    poll(sources.data(), sources.size(),
         static_cast<int>(std::clamp<int64_t>(next - now, 0, kLongestWait)));
    log_.Pump();
    for (char order = 0; read(kControlDescriptor, &order, 1) == 1;) {
      if (order == kWarn && Reap()) Warn();
      if (order == kStop) Stop(Cause::kStopOrder);
      if (order == kLimit)
        std::ignore =
            read(kControlDescriptor, &launch_.time_limit_ms, sizeof launch_.time_limit_ms);
    }
    for (signalfd_siginfo signal{}; read(signals_, &signal, sizeof signal) > 0;) {
      // However it ends now is not its result. systemd may have sent the same to the command.
      if ((signal.ssi_signo != SIGTERM && signal.ssi_signo != kShutdownSignal) || IsEnding())
        continue;
      result_.cause = Cause::kShutdown;
      Stop(Cause::kShutdown);
    }
    if (MillisecondsSinceBoot() >= Deadline()) Stop(Cause::kTimeLimit);
  }

  Launch launch_;
  Family family_{launch_};
  Log log_{launch_};
  int signals_ = -1;
  pid_t command_ = -1;
  Result result_{kCannotRun};
  int64_t started_ = 0;
  std::optional<int64_t> warned_;
  int64_t kill_at_ = kNever;
  int64_t move_at_ = kNever;
};

int Supervise() {
  struct stat given{};
  if (fstat(kLaunchDescriptor, &given) != 0 || fcntl(kDirectoryDescriptor, F_GETFD) < 0) {
    std::fputs("This program is started by `fairshare agent`.\n", stderr);
    return 2;
  }
  std::string bytes(given.st_size, '\0');
  if (pread(kLaunchDescriptor, bytes.data(), bytes.size(), 0) != given.st_size) return 1;
  close(kLaunchDescriptor);
  const std::string result = Encode(Supervisor(Decode(bytes)).Run());
  return symlinkat(result.c_str(), kDirectoryDescriptor, kExitLink) == 0 ? 0 : 1;
}

// A unit, and with it its cgroup, lasts only as long as its main process.
int KeepUnit() {
  const sigset_t signals = Block({SIGTERM, kShutdownSignal});
  int signal = 0;
  return sigwait(&signals, &signal);
}

}  // namespace
}  // namespace fairshare::supervisor

int main(int argc, char** argv) {
  namespace supervisor = fairshare::supervisor;
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "--keep-unit") return supervisor::KeepUnit();
  if (mode == "--try-hiding") return supervisor::HideDevices({"/dev/zero"}) ? 0 : 1;
  return supervisor::Supervise();
}
