// Runs one command, and outlives the agent to keep its time limit, its output and its result.

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <limits>
#include <optional>
#include <span>
#include <tuple>

#include "agent/supervisor/cgroup.h"
#include "agent/supervisor/command.h"
#include "agent/supervisor/devices.h"
#include "agent/supervisor/family.h"
#include "agent/supervisor/log.h"
#include "agent/supervisor/sessions.h"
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
constexpr int64_t kBetweenLooks = 1000;
constexpr int64_t kForJoining = 60'000;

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
    Setting& setting = setting_.emplace(launch_);
    if (!setting.refusal().empty()) return Refuse(setting.refusal());
    if (!setting.note().empty()) log_.Append(Log::kErr, Line(setting.note()));
    Standard standard = sessions_.OpenOwnInput();
    if (launch_.input == kTerminal) AwaitJoining();
    if (IsEnding()) return result_;
    if (symlinkat("1", kDirectoryDescriptor, kStartedLink) != 0)
      return Refuse("the node's disk is full");
    if (standard[1] < 0) standard = {standard[0], setting.output(), setting.error()};
    Start(standard);
    if (command_ < 0) return Refuse("the node cannot start another process");
    while (Reap()) Wait();
    Finish();
    return result_;
  }

 private:
  static std::string Line(const std::string& text) { return "fairshare: " + text + "\n"; }

  static void Complain(const std::string& text) {
    constexpr size_t kMostBytes = 1000;
    std::ignore = symlinkat(text.substr(0, kMostBytes).c_str(), kDirectoryDescriptor, kRefusalLink);
  }

  static void WriteFile(const char* name, const void* bytes, size_t size) {
    const int file =
        openat(kDirectoryDescriptor, name, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    std::ignore = write(file, bytes, size);
    close(file);
  }

  Result Refuse(const std::string& why) {
    log_.Append(Log::kErr, Line(why));
    Complain(why);
    return {kCannotRun, Cause::kRefusal};
  }

  // So that the terminal has its size, and nothing that the command prints is missed.
  void AwaitJoining() {
    for (const int64_t until = MillisecondsSinceBoot() + kForJoining;
         !sessions_.has_been_joined() && !IsEnding() && MillisecondsSinceBoot() < until;)
      Wait();
  }

  pid_t Fork(Launch launch, const Standard& standard, std::span<char> complaint) {
    if (!launch.starter.empty() || launch.script_place >= 0)
      launch.environment.push_back("FAIRSHARE_STEP_DIRECTORY=" + setting_->OwnDirectory());
    const pid_t child = family_.Fork();
    if (child != 0) return child;
    for (int stream = 0; stream < std::ssize(standard); ++stream) {
      if (standard[stream] >= 0) dup2(standard[stream], stream);
    }
    BecomeCommand(launch, complaint);
  }

  void Start(const Standard& standard) {
    started_ = MillisecondsSinceBoot();
    look_at_ = started_ + kBetweenLooks;
    if (!launch_.supervisors_cgroup.empty()) move_at_ = started_ + kBeforeMoving;
    if (launch_.script_place >= 0)
      launch_.arguments[launch_.script_place] = setting_->script_path();
    constexpr size_t kComplaintBytes = 1000;
    if (void* const shared = mmap(nullptr, kComplaintBytes, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        shared != MAP_FAILED)
      complaint_ = {static_cast<char*>(shared), kComplaintBytes};
    command_ = Fork(launch_, standard, complaint_);
  }

  void Finish() {
    result_.ended_ms = MillisecondsSinceBoot();
    result_.ran_ms = result_.ended_ms - started_;
    while (log_.Pump()) {
    }
    const auto [peak_memory, cpu_ms] = family_.Measure(/*any_left=*/false);
    result_.peak_memory = peak_memory;
    result_.cpu_ms = cpu_ms;
    if (result_.code != 0 || result_.cause == Cause::kTimeLimit) {
      const std::string own = setting_->Tail();
      const std::string& tail = own.empty() ? log_.tail() : own;
      if (!tail.empty()) WriteFile(kTailFile, tail.data(), tail.size());
    }
    if (!complaint_.empty() && complaint_[0] != '\0') Complain(complaint_.data());
    if (const std::string note = family_.OutOfMemoryNote(); !note.empty()) {
      const std::string line = Line(note);
      if (write(setting_->error(), line.data(), line.size()) < 0) log_.Append(Log::kErr, line);
      Complain("was " + note);
    }
    result_.output_end = setting_->OutputSize();
  }

  void Look(int64_t now) {
    constexpr int64_t kLooksPerMeasure = 5;
    look_at_ = now + kBetweenLooks;
    log_.Stamp(setting_->OutputGrowth());
    ++looks_;
    if (looks_ > kLooksPerMeasure && looks_ % kLooksPerMeasure != 0) return;
    const std::array<int64_t, 2> use = family_.Measure(/*any_left=*/true);
    WriteFile(kUseFile, use.data(), sizeof use);
  }

  void Signal(const Launch& wish) const {
    const auto signal = static_cast<int>(wish.signal);
    if (wish.signals_command != 0 && command_ > 0 && launch_.is_idle == 0)
      (wish.signals_descendants != 0 ? Family::SignalAll : Family::Signal)(command_, signal);
    if (wish.signals_steps == 0) return;
    for (const pid_t process : sessions_.processes(wish.session)) Family::Signal(process, signal);
  }

  void NoteStop() const {
    if (launch_.stop_note.empty() || command_ <= 0) return;
    const time_t now = time(nullptr);
    tm local{};
    std::array<char, sizeof "2000-01-01T00:00:00"> text{};
    std::ignore = strftime(text.data(), text.size(), "%FT%T", localtime_r(&now, &local));
    dprintf(setting_->error(), "%s AT %s%s ***\n", launch_.stop_note.c_str(), text.data(),
            result_.cause == Cause::kTimeLimit ? " DUE TO TIME LIMIT" : "");
  }

  int64_t WarningTime() const {
    if (launch_.warning_signal == 0 || Deadline() == kNever || Deadline() == warned_of_)
      return kNever;
    // At its very start it would kill a command that has yet to set its handler.
    return Deadline() - (launch_.warning_ms < launch_.time_limit_ms ? launch_.warning_ms
                                                                    : launch_.time_limit_ms / 2);
  }

  void SendWarning() {
    warned_of_ = Deadline();
    if (launch_.warning_signal != 0)
      Signal({.signal = launch_.warning_signal,
              .signals_command = launch_.warns_steps == 0 ? 1 : 0,
              .signals_steps = launch_.warns_steps});
  }

  void Terminate() const {
    for (const pid_t process : sessions_.processes()) Family::Terminate(process);
    if (command_ <= 0) return;
    Family::Terminate(command_);
    // A shell at a terminal takes no notice of SIGTERM.
    if (launch_.input == kTerminal) kill(command_, SIGHUP);
  }

  bool IsWarned() const {
    return warned_ && MillisecondsSinceBoot() < *warned_ + launch_.grace_ms + kLateOrder;
  }
  bool IsEnding() const { return kill_at_ != kNever; }
  int64_t Deadline() const {
    return IsEnding() || command_ < 0 || launch_.time_limit_ms == 0
               ? kNever
               : started_ + launch_.time_limit_ms;
  }

  // Returns whether any of the family is left.
  bool Reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      const int code =
          WIFSIGNALED(status) ? kKilledBySignal + WTERMSIG(status) : WEXITSTATUS(status);
      sessions_.NoteExit(ended, code);
      if (ended != command_) continue;
      command_ = 0;
      result_.code = code;
      result_.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      if (IsWarned() && result_.cause != Cause::kTimeLimit) result_.cause = Cause::kWarning;
      // A shell may die of SIGTERM at once, while what it started is still saving its work.
      if (!IsEnding())
        kill_at_ =
            IsWarned() ? *warned_ + launch_.grace_ms : MillisecondsSinceBoot() + kForLeftovers;
    }
    return ended == 0 || command_ < 0;
  }

  void Warn() {
    if (IsEnding() || IsWarned()) return;
    SendWarning();
    Terminate();
    warned_ = MillisecondsSinceBoot();
  }

  // What has ended by itself in the meantime keeps its result.
  void Stop(Cause cause) {
    if (!Reap() || IsEnding()) return;
    result_.cause = cause;
    NoteStop();
    if (!IsWarned()) Terminate();
    kill_at_ = (IsWarned() ? *warned_ : MillisecondsSinceBoot()) + launch_.grace_ms;
  }

  void Obey(char order) {
    if (order == kWarn && Reap()) Warn();
    if (order == kStop) Stop(Cause::kStopOrder);
    if (order == kLimit)
      std::ignore = read(kControlDescriptor, &launch_.time_limit_ms, sizeof launch_.time_limit_ms);
    if (order != kSession) return;
    std::string name(kSessionDigits, '0');
    std::ignore = read(kControlDescriptor, name.data(), name.size());
    if (const std::optional<Launch> wish = sessions_.Answer(name)) Signal(*wish);
  }

  void Wait() {
    const int64_t now = MillisecondsSinceBoot();
    if (now >= kill_at_) family_.Kill();
    if (now >= move_at_) {
      WriteSetting(launch_.supervisors_cgroup + "/cgroup.procs", "0");
      move_at_ = kNever;
    }
    if (now >= look_at_) Look(now);
    if (now >= WarningTime()) SendWarning();
    const int64_t next = std::min(
        {std::max(kill_at_, now + kBetweenKills), Deadline(), WarningTime(), move_at_, look_at_});
    std::vector<pollfd> sources = {{log_.source(Log::kOut), POLLIN},
                                   {log_.source(Log::kErr), POLLIN},
                                   {kControlDescriptor, POLLIN},
                                   {signals_, POLLIN}};
    sessions_.Watch(sources);
    poll(sources.data(), sources.size(),
         static_cast<int>(std::clamp<int64_t>(next - now, 0, kBetweenLooks)));
    log_.Pump();
    sessions_.Obey();
    for (char order = 0; read(kControlDescriptor, &order, 1) == 1;) Obey(order);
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
  std::optional<Setting> setting_;
  Sessions sessions_{launch_, [this](const Launch& launch, const Standard& standard) {
                       return Fork(launch, standard, {});
                     }};
  int signals_ = -1;
  pid_t command_ = -1;  // 0 once it has ended.
  std::span<char> complaint_;
  int64_t look_at_ = kNever;
  int64_t looks_ = 0;
  int64_t warned_of_ = 0;  // The deadline of which the command has had its signal.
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
  const std::string bytes = ContentOf(kLaunchDescriptor);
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
