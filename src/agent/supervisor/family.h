// All the processes that a command has started. Orphans fall to the supervisor, so none is missed
// even where there is no cgroup.
#pragma once

#include <sys/types.h>

#include <string>

#include "agent/supervisor/protocol.h"

namespace fairshare::supervisor {

class Family {
 public:
  // Makes the cgroup and sets its limits, as far as that is possible.
  explicit Family(const Launch& launch);
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;
  ~Family();

  // As fork, with the child in the cgroup.
  pid_t Fork() const;
  // Sends the signal to every descendant of this process.
  void Signal(int signal) const;
  bool RanOutOfMemory() const;

 private:
  std::string cgroup_;
};

}  // namespace fairshare::supervisor
