// Signals that a command waits for, in place of handling them.
#pragma once

#include <csignal>
#include <initializer_list>

namespace fairshare {

// Make it before any thread starts, so that only Wait sees the signals.
class Signals {
 public:
  Signals(std::initializer_list<int> signals);
  // SIGTERM, SIGINT and, except under nohup, SIGHUP.
  static Signals ThatEnd();
  int Wait() const { return WaitInDetail().si_signo; }
  siginfo_t WaitInDetail() const;

 private:
  sigset_t set_{};
};

}  // namespace fairshare
