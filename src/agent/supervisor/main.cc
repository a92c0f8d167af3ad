// Runs one command, and outlives the agent to keep its output and its exit code.

#include <poll.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <optional>

#include "agent/supervisor/command.h"
#include "agent/supervisor/family.h"
#include "agent/supervisor/log.h"

namespace fairshare::supervisor {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// A stop that follows a warning's grace by less than this belongs to that warning.
constexpr milliseconds kLateOrder(5000);
constexpr milliseconds kBetweenKills(20);
// For a tee or the like to finish writing, once the command has ended.
constexpr milliseconds kForLeftovers(1000);

std::string ScratchPath() {
  uint64_t random = 0;
  std::ignore = getrandom(&random, sizeof random, 0);
  return "/tmp/fairshare-" + std::to_string(random);
}

class Supervisor {
 public:
  explicit Supervisor(Launch launch) : launch_(std::move(launch)), grace_(launch_.grace_ms) {}

  std::string Run() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
    sigprocmask(SIG_BLOCK, &signals, nullptr);  // NOLINT(concurrency-mt-unsafe)
    signals_ = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    const std::string scratch = ScratchPath();
    command_ = family_.Fork();
    if (command_ == 0) {
      dup2(out_.sink(), STDOUT_FILENO);
      dup2(err_.sink(), STDERR_FILENO);
      BecomeCommand(launch_, scratch);
    }
    if (command_ < 0) err_.Append("fairshare: the node cannot start another process\n");
    while (Reap()) Wait();
    while (out_.Pump() || err_.Pump()) {
    }
    if (family_.RanOutOfMemory())
      err_.Append("fairshare: killed for using more memory than it asked for\n");
    // Only if it is empty, as it may hold results.
    rmdir(scratch.c_str());
    if (shutting_down_ && !interrupted_) return std::to_string(code_) + " 2";
    return std::to_string(code_) + (interrupted_ ? " 1" : " 0");
  }

 private:
  bool IsWarned() const { return warned_ && Clock::now() < *warned_ + grace_ + kLateOrder; }

  // Returns whether any of the family is left.
  bool Reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      if (ended != command_) continue;
      code_ = WIFSIGNALED(status) ? kKilledBySignal + WTERMSIG(status) : WEXITSTATUS(status);
      interrupted_ = IsWarned();
      // A shell may die of SIGTERM at once, while what it started is still saving its work.
      if (!kill_at_) kill_at_ = interrupted_ ? *warned_ + grace_ : Clock::now() + kForLeftovers;
    }
    return ended == 0;
  }

  void Obey(char order) {
    if (kill_at_) return;
    if (!IsWarned()) {
      family_.Signal(SIGTERM);
      family_.Signal(SIGCONT);
    }
    if (order == kStop) kill_at_ = (IsWarned() ? *warned_ : Clock::now()) + grace_;
    if (order == kWarn && !IsWarned()) warned_ = Clock::now();
  }

  void Wait() {
    milliseconds timeout(-1);
    if (kill_at_) {
      if (Clock::now() >= *kill_at_) family_.Signal(SIGKILL);
      timeout = std::clamp<milliseconds>(std::chrono::ceil<milliseconds>(*kill_at_ - Clock::now()),
                                         kBetweenKills, std::chrono::hours(1));
    }
    std::array<pollfd, 4> sources = {{{out_.source(), POLLIN},
                                      {err_.source(), POLLIN},
                                      {kControlDescriptor, POLLIN},
                                      {signals_, POLLIN}}};
    poll(sources.data(), sources.size(), static_cast<int>(timeout.count()));
    out_.Pump();
    err_.Pump();
    for (char order = 0; read(kControlDescriptor, &order, 1) == 1;) Obey(order);
    for (signalfd_siginfo signal{}; read(signals_, &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGTERM) continue;
      // The machine is shutting down, so however it ends now is not its result.
      if (!kill_at_) shutting_down_ = true;
      Obey(kStop);
    }
  }

  Launch launch_;
  milliseconds grace_;
  Family family_{launch_};
  Log out_{kStdoutFile, launch_};
  Log err_{kStderrFile, launch_};
  int signals_ = -1;
  pid_t command_ = -1;
  int code_ = kCannotRun;
  bool interrupted_ = false;
  bool shutting_down_ = false;
  std::optional<Clock::time_point> warned_;
  std::optional<Clock::time_point> kill_at_;
};

int Main() {
  struct stat given{};
  if (fstat(kLaunchDescriptor, &given) != 0 || fcntl(kDirectoryDescriptor, F_GETFD) < 0) {
    std::fputs("This program is started by `fairshare agent`.\n", stderr);
    return 2;
  }
  std::string bytes(given.st_size, '\0');
  if (pread(kLaunchDescriptor, bytes.data(), bytes.size(), 0) != given.st_size) return 1;
  close(kLaunchDescriptor);
  const std::string exit = Supervisor(Decode(bytes)).Run();
  // A link is made in one step, and needs no free block.
  return symlinkat(exit.c_str(), kDirectoryDescriptor, kExitFile) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace fairshare::supervisor

int main() { return fairshare::supervisor::Main(); }
