#include "agent/supervisor/family.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <map>
#include <string_view>
#include <vector>

#include "agent/supervisor/cgroup.h"

namespace fairshare::supervisor {
namespace {

std::string ProcFile(pid_t process, const char* name) {
  return "/proc/" + std::to_string(process) + "/" + name;
}

std::multimap<pid_t, pid_t> ChildrenByParent() {
  std::multimap<pid_t, pid_t> children;
  DIR* const processes = opendir("/proc");
  if (processes == nullptr) return children;
  while (const dirent* const entry = readdir(processes)) {  // NOLINT(concurrency-mt-unsafe)
    const auto id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    // "ID (NAME) STATE PARENT ...", where the name may hold anything.
    const std::string status = id == 0 ? "" : ReadSetting(ProcFile(id, "stat"));
    const size_t name_end = status.rfind(") ");
    if (name_end != std::string::npos)
      children.emplace(std::strtol(&status[name_end + 3], nullptr, 10), id);
  }
  closedir(processes);
  return children;
}

// It catches SIGTERM, or waits for it.
bool HandlesTermination(pid_t process) {
  constexpr int kBlocked = 32;
  constexpr int kCaught = 34;
  const std::string status = ReadSetting(ProcFile(process, "stat"));
  size_t at = status.rfind(") ");
  for (int field = 3; field <= kCaught && (at = status.find(' ', at)) != std::string::npos;
       ++field) {
    const uint64_t signals = std::strtoull(&status[++at], nullptr, 10);
    if ((field == kBlocked || field == kCaught) && (signals >> (SIGTERM - 1) & 1U) != 0)
      return true;
  }
  return false;
}

// Even with a trap, a shell does not pass a signal on, and runs the trap only once its child has
// ended.
bool IsShell(pid_t process) {
  constexpr std::array<std::string_view, 10> kShells = {"sh",    "bash", "dash", "zsh",  "ksh",
                                                        "ksh93", "mksh", "tcsh", "fish", "busybox"};
  std::string program = ReadLink(AT_FDCWD, ProcFile(process, "exe").c_str());
  program.erase(0, program.rfind('/') + 1);
  // An upgrade adds " (deleted)".
  return std::ranges::count(kShells, program.substr(0, program.find(' '))) > 0;
}

// Such as a tee, without which the saving process would die at its next line of output.
bool IsPassiveFilter(pid_t process) {
  return ReadLink(AT_FDCWD, ProcFile(process, "fd/0").c_str()).starts_with("pipe:") &&
         (IsShell(process) || !HandlesTermination(process));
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

void Family::Terminate(pid_t command) {
  const std::multimap<pid_t, pid_t> children = ChildrenByParent();
  std::vector<pid_t> reached = {command};
  std::vector<pid_t> targets;
  for (size_t next = 0; next < reached.size() && next <= children.size(); ++next) {
    const pid_t process = reached[next];
    if (next == 0 || !IsPassiveFilter(process)) targets.push_back(process);
    if (HandlesTermination(process) && !IsShell(process)) continue;
    for (auto [at, end] = children.equal_range(process); at != end; ++at)
      reached.push_back(at->second);
  }
  for (const pid_t process : targets) {
    kill(process, SIGTERM);
    kill(process, SIGCONT);
  }
}

void Family::Kill() const {
  // It alone can keep up with a command that forks as fast as it can.
  if (!cgroup_.empty()) WriteSetting(cgroup_ + "/cgroup.kill", "1");
  const std::multimap<pid_t, pid_t> children = ChildrenByParent();
  std::vector<pid_t> family = {getpid()};
  for (size_t next = 0; next < family.size() && family.size() <= children.size(); ++next) {
    for (auto [at, end] = children.equal_range(family[next]); at != end; ++at)
      family.push_back(at->second);
  }
  for (size_t member = 1; member < family.size(); ++member) kill(family[member], SIGKILL);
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
