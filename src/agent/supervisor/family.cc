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
#include <vector>

namespace fairshare::supervisor {
namespace {

bool WriteSetting(const std::string& path, const std::string& text) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  const bool written = file >= 0 && write(file, text.data(), text.size()) >= 0;
  close(file);
  return written;
}

std::string StartOf(const std::string& path) {
  std::array<char, 512> text{};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::multimap<pid_t, pid_t> ChildrenByParent() {
  std::multimap<pid_t, pid_t> children;
  DIR* const processes = opendir("/proc");
  if (processes == nullptr) return children;
  while (const dirent* const entry = readdir(processes)) {  // NOLINT(concurrency-mt-unsafe)
    const auto id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    // "ID (NAME) STATE PARENT ...", where the name may hold anything.
    const std::string status = id == 0 ? "" : StartOf("/proc/" + std::to_string(id) + "/stat");
    const size_t name_end = status.rfind(") ");
    if (name_end != std::string::npos)
      children.emplace(std::strtol(&status[name_end + 3], nullptr, 10), id);
  }
  closedir(processes);
  return children;
}

}  // namespace

Family::Family(const Launch& launch) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (launch.cgroup.empty() ||
      mkdir(launch.cgroup.c_str(), ACCESSPERMS & ~(S_IWGRP | S_IWOTH)) != 0)
    return;
  cgroup_ = launch.cgroup;
  if (launch.memory_bytes > 0 &&
      WriteSetting(cgroup_ + "/memory.max", std::to_string(launch.memory_bytes))) {
    WriteSetting(cgroup_ + "/memory.swap.max", "0");
    WriteSetting(cgroup_ + "/memory.oom.group", "1");
  }
  // Microseconds in each 100,000. The kernel takes no fewer than 1,000.
  if (launch.cpu_thousandths > 0)
    WriteSetting(cgroup_ + "/cpu.max",
                 std::to_string(std::max<int64_t>(launch.cpu_thousandths * 100, 1000)) + " 100000");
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

void Family::Signal(int signal) const {
  // It alone can keep up with a command that forks as fast as it can.
  if (signal == SIGKILL && !cgroup_.empty()) WriteSetting(cgroup_ + "/cgroup.kill", "1");
  const std::multimap<pid_t, pid_t> children = ChildrenByParent();
  std::vector<pid_t> family = {getpid()};
  for (size_t next = 0; next < family.size() && family.size() <= children.size(); ++next) {
    for (auto [at, end] = children.equal_range(family[next]); at != end; ++at)
      family.push_back(at->second);
  }
  for (size_t member = 1; member < family.size(); ++member) kill(family[member], signal);
}

bool Family::RanOutOfMemory() const {
  const std::string events = cgroup_.empty() ? "" : StartOf(cgroup_ + "/memory.events");
  return events.find("oom_kill ") != std::string::npos &&
         events.find("oom_kill 0") == std::string::npos;
}

}  // namespace fairshare::supervisor
