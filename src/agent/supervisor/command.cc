#include "agent/supervisor/command.h"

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

}  // namespace

void BecomeCommand(const Launch& launch) {
  setpgid(0, 0);
  DropPrivileges(launch);
  // After the change of account, which would clear it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const std::string& variable : launch.environment)
    putenv(const_cast<char*>(variable.c_str()));
  // The submitter may have been somewhere else.
  if (char* const here = get_current_dir_name()) setenv("PWD", here, 1);
  umask(launch.umask);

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
