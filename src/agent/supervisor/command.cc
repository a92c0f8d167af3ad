#include "agent/supervisor/command.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/ioctl.h>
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
[[noreturn]] void Fail(const std::string& action, std::span<char> complaint,
                       int status = kCannotRun) {
  const std::string text = action + ": " + strerror(errno);
  dprintf(STDERR_FILENO, "fairshare: cannot %s\n", text.c_str());
  if (!complaint.empty()) ("could not " + text).copy(complaint.data(), complaint.size() - 1);
  _exit(status);
}

void DropPrivileges(const Launch& launch, std::span<char> complaint) {
  if (launch.user < 0) return;
  const std::vector<gid_t> groups(launch.groups.begin(), launch.groups.end());
  if (setgroups(groups.size(), groups.data()) != 0 || setgid(launch.group) != 0 ||
      setuid(launch.user) != 0)
    Fail("take on the account", complaint);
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

void BecomeCommand(const Launch& launch, std::span<char> complaint) {
  if (launch.input == kTerminal) {
    setsid();
    ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  } else {
    setpgid(0, 0);
  }
  closefrom(STDERR_FILENO + 1);
  // The user may have no way to its directory.
  const int starter =
      launch.starter.empty() ? -1 : open(launch.starter.c_str(), O_PATH | O_CLOEXEC);
  DropPrivileges(launch, complaint);
  if (!launch.session.empty() && !launch.directory.empty() && chdir(launch.directory.c_str()) != 0)
    Fail("enter the directory " + launch.directory, complaint);
  // After the change of account, which would clear it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const std::string& variable : launch.environment)
    putenv(const_cast<char*>(variable.c_str()));
  // The submitter may have been somewhere else.
  if (char* const here = get_current_dir_name()) setenv("PWD", here, 1);
  umask(launch.umask);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  while (launch.is_idle != 0) pause();
  std::vector<char*> arguments;
  if (!launch.starter.empty()) arguments.push_back(const_cast<char*>(launch.starter.c_str()));
  for (const std::vector<std::string>* const part : {&launch.wrapper, &launch.arguments}) {
    for (const std::string& argument : *part)
      arguments.push_back(const_cast<char*>(argument.c_str()));
  }
  arguments.push_back(nullptr);
  const std::string program = arguments.front();
  if (launch.starter.empty()) {
    execvp(arguments.front(), arguments.data());
  } else {
    fexecve(starter, arguments.data(), environ);
  }
  if (const int error = errno; error == EACCES) errno = IsOnPath(program) ? error : ENOENT;
  Fail("run " + program, complaint, errno == ENOENT ? kNoSuchProgram : kCannotRun);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace fairshare::supervisor
