#include "agent/supervisor/setting.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "agent/supervisor/devices.h"

namespace fairshare::supervisor {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread.
std::string Failure(const std::string& action) {
  return "cannot " + action + ": " + strerror(errno);
}

// While it lasts, this process has no more rights than the user.
class AsUser {
 public:
  explicit AsUser(const Launch& launch) : switched_(launch.user >= 0) {
    const std::vector<gid_t> groups(launch.groups.begin(), launch.groups.end());
    ok_ = !switched_ || (setgroups(groups.size(), groups.data()) == 0 &&
                         setegid(launch.group) == 0 && seteuid(launch.user) == 0);
  }
  AsUser(const AsUser&) = delete;
  AsUser& operator=(const AsUser&) = delete;
  ~AsUser() {
    if (switched_ && (seteuid(0) != 0 || setegid(getgid()) != 0)) abort();
  }

  bool ok() const { return ok_; }

 private:
  bool switched_;
  bool ok_;
};

}  // namespace

Setting::Setting(const Launch& launch) : launch_(launch) {
  // First, or a device could be named as the output.
  if (!HideDevices(launch.hidden_devices)) {
    refusal_ = Failure("hide the GPUs of other work");
    return;
  }
  if (const AsUser user(launch); user.ok()) {
    EnterDirectory();
    if (refusal_.empty()) OpenOutput();
  } else {
    refusal_ = Failure("take on the account");
  }
  if (struct stat file{}; fstat(output_, &file) == 0 && S_ISREG(file.st_mode)) {
    const std::string noted =
        std::to_string(file.st_ino) + " " + std::to_string(file.st_size) + " " + output_path_;
    std::ignore = symlinkat(noted.c_str(), kDirectoryDescriptor, kOutputLink);
  }
}

Setting::~Setting() {
  const bool is_needless = launch_.output_is_default != 0 && OutputSize() == 0;
  if (!is_needless && scratch_.empty()) return;
  const AsUser user(launch_);
  if (!user.ok()) return;
  if (is_needless) unlink(output_path_.c_str());
  // It stays if it holds results.
  rmdir(scratch_.c_str());
}

int64_t Setting::OutputSize() const {
  struct stat file{};
  return fstat(output_, &file) == 0 ? file.st_size : -1;
}

void Setting::EnterDirectory() {
  if (!launch_.directory.empty()) {
    if (chdir(launch_.directory.c_str()) != 0)
      refusal_ = Failure("enter the directory " + launch_.directory);
    return;
  }
  scratch_ = "/tmp/fairshare-XXXXXX";
  if (mkdtemp(scratch_.data()) == nullptr || chdir(scratch_.c_str()) != 0)
    refusal_ = Failure("make a directory in /tmp");
}

void Setting::OpenOutput() {
  const bool is_default = launch_.output_is_default != 0;
  const mode_t own_mask = umask(launch_.umask);
  std::string failure;
  for (const std::string& path : launch_.outputs) {
    output_path_ = path.starts_with('/')
                       ? path
                       : (scratch_.empty() ? launch_.directory : scratch_) + "/" + path;
    // It must not wait for a reader of a named pipe.
    output_ = open(path.c_str(),
                   O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC |
                       (is_default ? O_NOFOLLOW : 0),
                   DEFFILEMODE);
    if (output_ >= 0) break;
    if (failure.empty()) failure = Failure("open " + output_path_);
  }
  umask(own_mask);
  if (output_ >= 0) fcntl(output_, F_SETFL, O_APPEND);
  if (output_ < 0 && !failure.empty() && is_default)
    note_ = failure + ", so only the node keeps this output";
  if (output_ < 0 && !is_default) refusal_ = failure;
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace fairshare::supervisor
