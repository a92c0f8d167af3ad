#include "agent/supervisor/devices.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>

#include "agent/supervisor/cgroup.h"

namespace fairshare::supervisor {
namespace {

// Without root it needs a user namespace too, in which the account stays itself.
bool EnterOwnMounts() {
  const std::string user = std::to_string(geteuid());
  const std::string group = std::to_string(getegid());
  if (geteuid() == 0) return unshare(CLONE_NEWNS) == 0;
  return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
         WriteSetting("/proc/self/setgroups", "deny") &&
         WriteSetting("/proc/self/uid_map", user + " " + user + " 1") &&
         WriteSetting("/proc/self/gid_map", group + " " + group + " 1");
}

// The driver's library skips a device that it may not open, but would try to mend one that is no
// device.
bool Hide(const char* path) {
  struct statvfs before{};
  if (statvfs(path, &before) != 0) return errno == ENOENT;
  // A user namespace may not drop the flags that a mount came with.
  const uint64_t kept = before.f_flag & (ST_RDONLY | ST_NOSUID | ST_NOEXEC);
  return mount(path, path, nullptr, MS_BIND, nullptr) == 0 &&
         mount(nullptr, path, nullptr, MS_REMOUNT | MS_BIND | MS_NODEV | kept, nullptr) == 0;
}

}  // namespace

bool HideDevices(const std::vector<std::string>& paths) {
  if (paths.empty()) return true;
  // As a slave it still gets what the machine mounts later, such as home directories.
  if (!EnterOwnMounts() || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0)
    return false;
  for (const std::string& path : paths) {
    if (!Hide(path.c_str())) return false;
  }
  return true;
}

}  // namespace fairshare::supervisor
