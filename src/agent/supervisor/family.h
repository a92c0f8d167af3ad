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
  // Sends SIGTERM to the command, and through shells and other wrappers to what does the work. The
  // helpers of that, such as data loaders, are left alone while it saves.
  static void Terminate(pid_t command);
  // To the command itself or, if that only starts tasks, to those.
  static void Signal(pid_t command, int signal);
  // To the command and all below it. The caller sends the same to the steps.
  static void SignalAll(pid_t command, int signal);
  // The peak of their memory in bytes, as far as it has been seen, and their processor time in
  // milliseconds.
  std::array<int64_t, 2> Measure(bool any_left);
  // Every descendant of this process.
  void Kill() const;
  // What to tell the user, if the kernel has killed any for want of memory.
  std::string OutOfMemoryNote() const;

 private:
  std::string cgroup_;
  int64_t memory_bytes_;
  int64_t peak_memory_ = 0;
};

}  // namespace fairshare::supervisor
