#include "agent/supervisor/family.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <iterator>
#include <map>
#include <string_view>
#include <vector>

#include "agent/supervisor/cgroup.h"

namespace fairshare::supervisor {
namespace {

std::string ProcFile(pid_t process, const char* name) {
  return "/proc/" + std::to_string(process) + "/" + name;
}

// The field of that number in the process's "stat", or 0. The second, its name, may hold anything.
uint64_t FieldOf(const std::string& status, int wanted) {
  size_t at = status.rfind(") ");
  for (int field = 3; (at = status.find(' ', at)) != std::string::npos; ++field) {
    if (++at; field == wanted) return std::strtoull(&status[at], nullptr, 10);
  }
  return 0;
}

std::vector<pid_t> ChildrenOf(pid_t process) {
  std::vector<pid_t> children;
  DIR* const threads = opendir(ProcFile(process, "task").c_str());
  if (threads == nullptr) return children;
  while (const dirent* const thread = readdir(threads)) {  // NOLINT(concurrency-mt-unsafe)
    const int file =
        openat(dirfd(threads), (std::string(std::data(thread->d_name)) + "/children").c_str(),
               O_RDONLY | O_CLOEXEC);
    std::string list;
    std::array<char, 4096> piece{};
    for (ssize_t size = 0; (size = read(file, piece.data(), piece.size())) > 0;)
      list.append(piece.data(), size);
    close(file);
    char* next = list.data();
    for (int64_t child = 0; (child = std::strtol(next, &next, 10)) != 0;)
      children.push_back(static_cast<pid_t>(child));
  }
  closedir(threads);
  return children;
}

std::vector<pid_t> Descendants(pid_t ancestor = getpid()) {
  constexpr size_t kMost = 1'000'000;
  std::vector<pid_t> family = ChildrenOf(ancestor);
  for (size_t next = 0; next < std::min(family.size(), kMost); ++next)
    std::ranges::copy(ChildrenOf(family[next]), std::back_inserter(family));
  return family;
}

std::string ProgramOf(pid_t process) {
  std::string program = ReadLink(AT_FDCWD, ProcFile(process, "exe").c_str());
  program.erase(0, program.rfind('/') + 1);
  // An upgrade adds " (deleted)".
  return program.substr(0, program.find(' '));
}

bool IsStarter(pid_t process) { return ProgramOf(process) == "fairshare-tasks"; }

// It catches SIGTERM, or waits for it.
bool HandlesTermination(pid_t process) {
  constexpr int kBlocked = 32;
  constexpr int kCaught = 34;
  const std::string status = ReadSetting(ProcFile(process, "stat"));
  return ((FieldOf(status, kBlocked) | FieldOf(status, kCaught)) >> (SIGTERM - 1) & 1U) != 0;
}

// Even with a trap, a shell does not pass a signal on, and runs the trap only once its child has
// ended.
bool IsShell(pid_t process) {
  constexpr std::array<std::string_view, 10> kShells = {"sh",    "bash", "dash", "zsh",  "ksh",
                                                        "ksh93", "mksh", "tcsh", "fish", "busybox"};
  return std::ranges::count(kShells, ProgramOf(process)) > 0 || IsStarter(process);
}

// Such as a tee, without which the saving process would die at its next line of output.
bool IsPassiveFilter(pid_t process, const std::string& own_input) {
  const std::string input = ReadLink(AT_FDCWD, ProcFile(process, "fd/0").c_str());
  return input.starts_with("pipe:") && input != own_input &&
         (IsShell(process) || !HandlesTermination(process));
}

void SendAsToSteps(pid_t process, int signal) {
  sigqueue(process, signal, {.sival_int = kStepsHaveItToo});
}

int64_t CountIn(const std::string& events, const std::string& name) {
  const size_t at = events.find("\n" + name + " ");
  return at == std::string::npos ? 0 : std::strtoll(&events[at + name.size() + 2], nullptr, 10);
}

}  // namespace

Family::Family(const Launch& launch) : memory_bytes_(launch.memory_bytes) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (launch.cgroup.empty() ||
      mkdir(launch.cgroup.c_str(), ACCESSPERMS & ~(S_IWGRP | S_IWOTH)) != 0)
    return;
  cgroup_ = launch.cgroup;
  SetLimits(cgroup_, launch.memory_bytes, launch.cpu_thousandths);
}

Family::~Family() {
  if (!cgroup_.empty()) rmdir(cgroup_.c_str());
}

pid_t Family::Fork() const {
  if (cgroup_.empty()) return fork();
  // Moving a process into a cgroup afterwards waits milliseconds for the kernel's other cores.
  const int directory = open(cgroup_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  clone_args how{.flags = CLONE_INTO_CGROUP,
                 .exit_signal = SIGCHLD,
                 .cgroup = static_cast<uint64_t>(directory)};
  auto child = static_cast<pid_t>(syscall(SYS_clone3, &how, sizeof how));
  close(directory);
  if (child >= 0) return child;
  child = fork();
  if (child == 0) WriteSetting(cgroup_ + "/cgroup.procs", "0");
  return child;
}

void Family::Signal(pid_t command, int signal) {
  for (const pid_t process : IsStarter(command) ? ChildrenOf(command) : std::vector{command})
    kill(process, signal);
}

void Family::SignalAll(pid_t command, int signal) {
  const std::vector<pid_t> below = Descendants(command);
  SendAsToSteps(command, signal);
  for (const pid_t process : below) SendAsToSteps(process, signal);
}

void Family::Terminate(pid_t command) {
  const std::string own_input = ReadLink(AT_FDCWD, ProcFile(command, "fd/0").c_str());
  std::vector<pid_t> reached = {command};
  std::vector<pid_t> targets;
  for (size_t next = 0; next < reached.size(); ++next) {
    const pid_t process = reached[next];
    if (next == 0 || !IsPassiveFilter(process, own_input)) targets.push_back(process);
    if (HandlesTermination(process) && !IsShell(process)) continue;
    std::ranges::copy(ChildrenOf(process), std::back_inserter(reached));
  }
  for (const pid_t process : targets) {
    SendAsToSteps(process, SIGTERM);
    kill(process, SIGCONT);
  }
}

void Family::Kill() const {
  // It alone can keep up with a command that forks as fast as it can.
  if (!cgroup_.empty()) WriteSetting(cgroup_ + "/cgroup.kill", "1");
  for (const pid_t process : Descendants()) kill(process, SIGKILL);
}

// A cgroup's own peak counts the page cache, which says nothing of what a command needs.
std::array<int64_t, 2> Family::Measure(bool any_left) {
  constexpr int kFirstTime = 14;  // Its own and its reaped children's, in user and kernel mode.
  constexpr int kResidentPages = 24;
  rusage ended{};
  getrusage(RUSAGE_CHILDREN, &ended);
  int64_t cpu_ms = (ended.ru_utime.tv_sec + ended.ru_stime.tv_sec) * 1000 +
                   (ended.ru_utime.tv_usec + ended.ru_stime.tv_usec) / 1000;
  int64_t memory = 0;
  for (const pid_t process : any_left ? Descendants() : std::vector<pid_t>()) {
    const std::string status = ReadSetting(ProcFile(process, "stat"));
    memory += static_cast<int64_t>(FieldOf(status, kResidentPages)) * sysconf(_SC_PAGESIZE);
    for (int field = kFirstTime; field < kFirstTime + 4; ++field)
      cpu_ms += static_cast<int64_t>(FieldOf(status, field)) * 1000 / sysconf(_SC_CLK_TCK);
  }
  // It counts once what several processes share.
  if (const std::string counts =
          any_left && !cgroup_.empty() ? "\n" + ReadSetting(cgroup_ + "/memory.stat") : "";
      counts.size() > 1)
    memory = CountIn(counts, "anon") + CountIn(counts, "file_mapped");
  peak_memory_ = std::max({peak_memory_, memory, int64_t{ended.ru_maxrss} * 1024});
  return {peak_memory_, cpu_ms};
}

// "oom_kill" counts the victims, whoever ran out. "oom" counts only this cgroup's own limit.
std::string Family::OutOfMemoryNote() const {
  const std::string events = cgroup_.empty() ? "" : ReadSetting(cgroup_ + "/memory.events");
  if (CountIn(events, "oom_kill") == 0) return "";
  if (CountIn(events, "oom") == 0)
    return "killed as the node ran out of memory, though it kept within its own";
  const int64_t mebibytes = memory_bytes_ >> 20;
  return "killed for using more than its " + std::to_string(mebibytes) +
         "Mi of memory; ask for more, as in --resources memory=" + std::to_string(2 * mebibytes) +
         "Mi";
}

}  // namespace fairshare::supervisor
