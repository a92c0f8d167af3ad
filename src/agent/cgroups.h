// The cgroup under which an agent's commands each get one of their own. Only version 2 is used.
//
// systemd must be the only writer outside a delegated cgroup, and cannot restart a unit whose
// cgroup passes on controllers. So under systemd, root asks it for a unit just for the commands.
// Any other agent uses the cgroup that it was started in.
#pragma once

#include <cstdint>
#include <string>

namespace fairshare {

class Cgroups {
 public:
  // `name` must be the same after a restart, and differ between the agents of one machine.
  explicit Cgroups(std::string name);
  Cgroups(const Cgroups&) = delete;
  Cgroups& operator=(const Cgroups&) = delete;

  // Empty where none can be made.
  std::string PathFor(uint64_t allocation) const;
  // Where supervisors belong, if that is not with the agent.
  std::string PathForSupervisors() const;
  // For what a supervisor that was itself killed has left.
  void KillAndRemove(uint64_t allocation) const;
  // Only once nothing runs.
  void Release() const;
  // What cannot be enforced, or "".
  const std::string& remark() const { return remark_; }

 private:
  bool EnableControllers(const std::string& controllers);

  std::string name_;
  std::string parent_;
  bool has_unit_ = false;
  std::string remark_ = "no cgroups, so no memory or cpu limits";
};

}  // namespace fairshare
