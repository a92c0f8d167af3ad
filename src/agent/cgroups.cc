#include "agent/cgroups.h"

#include <mntent.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "agent/process.h"
#include "agent/supervisor/cgroup.h"
#include "base/files.h"
#include "base/text.h"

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

// For the processes of the parent, as a cgroup that passes on controllers may have none of its own.
constexpr const char* kLeaf = "/supervisors";
constexpr absl::Duration kPatienceForSystemd = absl::Minutes(1);

bool StartUnit(const std::string& name, const std::string& cgroup) {
  if (Exists(cgroup)) return true;
  const absl::Status started =
      OutputOf({"systemd-run", "--quiet", "--collect", "--unit=" + name,
                "--description=Commands of a fairshare agent", "--property=Type=exec",
                "--property=Delegate=yes", "--property=KillSignal=SIGURG",
                "--property=TasksMax=infinity", "--property=OOMPolicy=continue",
                "--property=After=network-online.target remote-fs.target", SupervisorPath(),
                "--keep-unit"},
               kPatienceForSystemd)
          .status();
  if (!started.ok())
    spdlog::warn("systemd gave no unit for the commands: {}", Printable(started.message()));
  return started.ok();
}

}  // namespace

using supervisor::ReadSetting;
using supervisor::WriteSetting;

Cgroups::Cgroups(std::string name) : name_(std::move(name)) {
  const std::string mount = CgroupMount();
  if (mount.empty()) return;
  const std::string unit = absl::StrCat(mount, "/system.slice/", name_, ".service");
  has_unit_ = geteuid() == 0 && Exists("/run/systemd/system") && StartUnit(name_, unit);
  parent_ = has_unit_ ? unit : mount + OwnCgroup();
  if (access(parent_.c_str(), W_OK) != 0) {
    parent_.clear();
    return;
  }
  const std::string offered = ReadSetting(parent_ + "/cgroup.controllers");
  std::vector<std::string> wanted;
  std::vector<std::string> missing;
  for (const char* const controller : {"memory", "cpu"}) {
    const std::vector<absl::string_view> names = absl::StrSplit(offered, absl::ByAnyChar(" \n"));
    (std::ranges::count(names, controller) > 0 ? wanted : missing).emplace_back(controller);
  }
  remark_ = missing.empty() ? ""
                            : absl::StrCat("no ", absl::StrJoin(missing, " or "),
                                           " limits: the cgroup controller is missing");
  if (!wanted.empty() && !EnableControllers("+" + absl::StrJoin(wanted, " +")))
    remark_ = "no memory or cpu limits: the agent's cgroup has other processes";
}

bool Cgroups::EnableControllers(const std::string& controllers) {
  const std::string control = parent_ + "/cgroup.subtree_control";
  if (WriteSetting(control, controllers)) return true;
  const std::string inside = ReadSetting(parent_ + "/cgroup.procs");
  // Processes that are not the agent's are left where they are.
  if (!has_unit_ && inside != absl::StrCat(getpid(), "\n")) return false;
  mkdir((parent_ + kLeaf).c_str(), ACCESSPERMS & ~(S_IWGRP | S_IWOTH));
  for (const absl::string_view process : absl::StrSplit(inside, '\n', absl::SkipEmpty()))
    WriteSetting(parent_ + kLeaf + "/cgroup.procs", std::string(process));
  return WriteSetting(control, controllers);
}

std::string Cgroups::PathFor(uint64_t allocation) const {
  return parent_.empty() ? "" : absl::StrCat(parent_, "/", name_, "-", allocation);
}

std::string Cgroups::PathForSupervisors() const { return has_unit_ ? parent_ + kLeaf : ""; }

void Cgroups::Release() const {
  if (has_unit_)
    OutputOf({"systemctl", "stop", "--no-block", name_}, kPatienceForSystemd).IgnoreError();
}

void Cgroups::KillAndRemove(uint64_t allocation) const {
  const std::string path = PathFor(allocation);
  if (path.empty() || !WriteSetting(path + "/cgroup.kill", "1")) return;
  for (int tries = 0; tries < 100 && rmdir(path.c_str()) != 0; ++tries)
    absl::SleepFor(absl::Milliseconds(5));
}

}  // namespace fairshare
