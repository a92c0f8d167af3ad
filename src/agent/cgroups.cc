#include "agent/cgroups.h"

#include <mntent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"

namespace fairshare {

namespace {

std::string CgroupMount() {
  FILE* const mounts = setmntent("/proc/self/mounts", "re");
  if (mounts == nullptr) return "";
  std::string found;
  while (const mntent* const mount = getmntent(mounts)) {  // NOLINT(concurrency-mt-unsafe)
    if (found.empty() && std::string(mount->mnt_type) == "cgroup2") found = mount->mnt_dir;
  }
  endmntent(mounts);
  return found;
}

std::string OwnCgroup() {
  std::ifstream list("/proc/self/cgroup");
  for (std::string line; std::getline(list, line);) {
    if (line.starts_with("0::")) return line.substr(3);
  }
  return "";
}

bool Tell(const std::string& file, const std::string& text) {
  return static_cast<bool>(std::ofstream(file) << text << std::flush);
}

}  // namespace

Cgroups::Cgroups(const std::string& name) {
  const std::string mount = CgroupMount();
  if (mount.empty()) return;
  // A cgroup that has processes cannot pass on controllers, so root goes outside its own.
  const std::string parent = geteuid() == 0 ? mount : mount + OwnCgroup();
  const std::string root = absl::StrCat(parent, "/", name);
  std::error_code error;
  std::filesystem::create_directory(root, error);
  if (error) return;
  root_ = root;
  std::vector<std::string> missing;
  for (const std::string controller : {"memory", "cpu"}) {
    Tell(parent + "/cgroup.subtree_control", "+" + controller);
    if (!Tell(root_ + "/cgroup.subtree_control", "+" + controller)) missing.push_back(controller);
  }
  remark_ = missing.empty() ? ""
                            : absl::StrCat("no ", absl::StrJoin(missing, " or "),
                                           " limits: the cgroup controller is missing");
}

Cgroups::~Cgroups() { rmdir(root_.c_str()); }

std::string Cgroups::PathFor(uint64_t allocation) const {
  return root_.empty() ? "" : absl::StrCat(root_, "/", allocation);
}

void Cgroups::KillAndRemove(uint64_t allocation) const {
  const std::string path = PathFor(allocation);
  if (path.empty() || !Tell(path + "/cgroup.kill", "1")) return;
  for (int tries = 0; tries < 100 && rmdir(path.c_str()) != 0; ++tries)
    absl::SleepFor(absl::Milliseconds(5));
}

}  // namespace fairshare
