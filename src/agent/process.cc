#include "agent/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/duration.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/status.h"

namespace fairshare {

namespace {

std::vector<char*> PointersTo(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

std::string SupervisorPath() {
  static const std::string kPath =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("fairshare-supervisor");
  return kPath;
}

std::string FindProgram(const std::string& name) {
  const char* const path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe)
  for (const absl::string_view folder : absl::StrSplit(path != nullptr ? path : kUsualPath, ':')) {
    if (std::string program = absl::StrCat(folder, "/", name);
        program.starts_with('/') && access(program.c_str(), X_OK) == 0)
      return program;
  }
  return "";
}

absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& arguments,
                            const std::vector<int>& descriptors,
                            const std::vector<std::string>& environment) {
  const int count = static_cast<int>(descriptors.size());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // Above the targets, so that putting one in place cannot overwrite another.
  std::deque<FileHandle> copies;
  for (int target = 0; target < count; ++target) {
    if (descriptors[target] < 0) {
      posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(
          &actions, copies.emplace_back(fcntl(descriptors[target], F_DUPFD_CLOEXEC, count)).get(),
          target);
    }
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, count);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments.front().c_str(), &actions, &attributes,
                                 PointersTo(arguments).data(), PointersTo(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return child;
  errno = error;
  return NotFound(FileError("run", arguments.front()).message());
}

absl::StatusOr<std::string> OutputOf(const std::vector<std::string>& arguments,
                                     absl::Duration timeout) {
  const FileHandle output(memfd_create("output", MFD_CLOEXEC));
  const char* const path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe)
  ASSIGN_OR_RETURN(const pid_t child,
                   Spawn(arguments, {-1, output.get(), output.get()},
                         {absl::StrCat("PATH=", path != nullptr ? path : kUsualPath)}));
  const FileHandle process(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  pollfd ended{process.get(), POLLIN};
  const bool in_time = poll(&ended, 1, static_cast<int>(absl::ToInt64Milliseconds(timeout))) > 0;
  kill(-child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  std::string text(std::clamp<off_t>(lseek(output.get(), 0, SEEK_END), 0, limits::kFileBytes),
                   '\0');
  text.resize(std::max<ssize_t>(0, pread(output.get(), text.data(), text.size(), 0)));
  if (!in_time) return WrongState("it did not end within ", DurationText(timeout));
  if (status == 0) return text;
  const absl::string_view said = absl::StripAsciiWhitespace(text);
  if (said.empty()) return WrongState("it failed, and printed nothing");
  return WrongState(said.substr(0, said.find('\n')));
}

}  // namespace fairshare
