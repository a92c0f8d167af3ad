#include "agent/supervisor/setting.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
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
    if (refusal_.empty() && launch.script_place >= 0) WriteScript();
  } else {
    refusal_ = Failure("take on the account");
  }
  if (struct stat file{}; fstat(output_, &file) == 0 && S_ISREG(file.st_mode)) {
    const std::string noted =
        std::to_string(file.st_ino) + " " + std::to_string(file.st_size) + " " + output_path_;
    std::ignore = symlinkat(noted.c_str(), kDirectoryDescriptor, kOutputLink);
  }
  output_start_ = OutputSize();
  if (error_ >= 0) error_start_ = lseek(error_, 0, SEEK_END);
}

Setting::~Setting() {
  const bool is_needless = launch_.output_is_default != 0 && OutputSize() == 0;
  if (!is_needless && scratch_.empty() && own_directory_.empty()) return;
  const AsUser user(launch_);
  if (!user.ok()) return;
  if (is_needless) unlink(output_path_.c_str());
  std::error_code ignored;
  if (!own_directory_.empty()) std::filesystem::remove_all(own_directory_, ignored);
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
    output_ = Open(path);
    if (output_ >= 0) break;
    if (failure.empty()) failure = Failure("open " + output_path_);
  }
  if (output_ >= 0 && !launch_.error.empty()) {
    error_ = Open(launch_.error);
    if (error_ < 0) refusal_ = Failure("open " + launch_.error);
  }
  umask(own_mask);
  if (output_ < 0 && !failure.empty() && is_default)
    note_ = failure + ", so only the node keeps this output";
  if (output_ < 0 && !is_default) refusal_ = failure;
}

int Setting::Open(const std::string& path) const {
  // It must not wait for a reader of a named pipe.
  const int file = open(path.c_str(),
                        O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC |
                            (launch_.output_is_default != 0 ? O_NOFOLLOW : 0) |
                            (launch_.truncates_output != 0 ? O_TRUNC : 0),
                        DEFFILEMODE);
  if (file >= 0) fcntl(file, F_SETFL, O_APPEND);
  return file;
}

void Setting::MakeOwnDirectory() {
  own_directory_ = "/tmp/fairshare-XXXXXX";
  if (mkdtemp(own_directory_.data()) == nullptr) own_directory_.clear();
}

const std::string& Setting::OwnDirectory() {
  if (const AsUser user(launch_); user.ok() && own_directory_.empty()) MakeOwnDirectory();
  return own_directory_;
}

void Setting::WriteScript() {
  MakeOwnDirectory();
  const std::string& given = launch_.arguments[launch_.script_place];
  script_path_ = own_directory_ + "/" + given.substr(given.rfind('/') + 1);
  const int file = own_directory_.empty() ? -1
                                          : open(script_path_.c_str(),
                                                 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU);
  if (write(file, launch_.script.data(), launch_.script.size()) != std::ssize(launch_.script))
    refusal_ = Failure("write its script to /tmp");
  close(file);
}

std::string Setting::Tail() const {
  const AsUser user(launch_);
  for (const auto& [written, start] :
       {std::pair(error_, error_start_), std::pair(output_, output_start_)}) {
    struct stat about{};
    if (!user.ok() || fstat(written, &about) != 0 || !S_ISREG(about.st_mode) ||
        about.st_size <= start)
      continue;
    std::string tail(std::min<size_t>(about.st_size - start, kTailBytes), '\0');
    const int file =
        open(("/proc/self/fd/" + std::to_string(written)).c_str(), O_RDONLY | O_CLOEXEC);
    tail.resize(std::max<ssize_t>(
        0, pread(file, tail.data(), tail.size(), about.st_size - std::ssize(tail))));
    close(file);
    return tail;
  }
  return "";
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace fairshare::supervisor
