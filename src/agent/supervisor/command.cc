#include "agent/supervisor/command.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <string_view>

namespace fairshare::supervisor {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread.
[[noreturn]] void Fail(const std::string& action, int status = kCannotRun) {
  dprintf(STDERR_FILENO, "fairshare: cannot %s: %s\n", action.c_str(), strerror(errno));
  _exit(status);
}

void DropPrivileges(const Launch& launch) {
  if (launch.user < 0) return;
  const std::vector<gid_t> groups(launch.groups.begin(), launch.groups.end());
  if (setgroups(groups.size(), groups.data()) != 0 || setgid(launch.group) != 0 ||
      setuid(launch.user) != 0)
    Fail("take on the account");
}

void EnterDirectory(const std::string& wanted, const std::string& scratch) {
  if (!wanted.empty() && chdir(wanted.c_str()) == 0) return;
  if (!wanted.empty())
    dprintf(STDERR_FILENO, "fairshare: warning: cannot enter %s (%s), so this runs in %s\n",
            wanted.c_str(), strerror(errno), scratch.c_str());
  if (mkdir(scratch.c_str(), S_IRWXU) != 0 || chdir(scratch.c_str()) != 0) Fail("make " + scratch);
  setenv("PWD", scratch.c_str(), 1);
}

// execvp says "permission denied" if it finds nothing and some folder of the PATH is closed to the
// user.
bool IsOnPath(const std::string& program) {
  if (program.find('/') != std::string::npos) return true;
  for (const auto folder : std::views::split(std::string_view(getenv("PATH")), ':')) {
    if (access((std::string(folder.begin(), folder.end()) + "/" + program).c_str(), F_OK) == 0)
      return true;
  }
  return false;
}

void RedirectOutput(const std::string& path) {
  if (path.empty()) return;
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY, DEFFILEMODE);
  if (file < 0 || dup2(file, STDOUT_FILENO) < 0 || dup2(file, STDERR_FILENO) < 0)
    Fail("open " + path);
}

}  // namespace

void BecomeCommand(const Launch& launch, const std::string& scratch) {
  setpgid(0, 0);
  DropPrivileges(launch);
  // After the change of account, which would clear it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const std::string& variable : launch.environment)
    putenv(const_cast<char*>(variable.c_str()));
  EnterDirectory(launch.directory, scratch);
  umask(launch.umask);
  RedirectOutput(launch.output);
  closefrom(STDERR_FILENO + 1);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  std::vector<char*> arguments;
  arguments.reserve(launch.arguments.size() + 1);
  for (const std::string& argument : launch.arguments)
    arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  if (const int error = errno; error == EACCES)
    errno = IsOnPath(launch.arguments.front()) ? error : ENOENT;
  Fail("run " + launch.arguments.front(), errno == ENOENT ? kNoSuchProgram : kCannotRun);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace fairshare::supervisor
