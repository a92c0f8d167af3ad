// The cgroup under which an agent's commands each get one of their own. Only version 2 is used.
#pragma once

#include <cstdint>
#include <string>

namespace fairshare {

class Cgroups {
 public:
  // `name` must be the same after a restart, and differ between the agents of one machine.
  explicit Cgroups(const std::string& name);
  Cgroups(const Cgroups&) = delete;
  Cgroups& operator=(const Cgroups&) = delete;
  // It goes only if it is empty.
  ~Cgroups();

  // Empty where none can be made.
  std::string PathFor(uint64_t allocation) const;
  // For what a supervisor that was itself killed has left.
  void KillAndRemove(uint64_t allocation) const;
  // What cannot be enforced, or "".
  const std::string& remark() const { return remark_; }

 private:
  std::string root_;
  std::string remark_ = "no cgroups, so no memory or cpu limits";
};

}  // namespace fairshare
