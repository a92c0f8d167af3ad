#include "client/blocked_signals.h"

namespace fairshare {

Signals::Signals(std::initializer_list<int> signals) {
  sigemptyset(&set_);
  for (const int signal : signals) sigaddset(&set_, signal);
  pthread_sigmask(SIG_BLOCK, &set_, nullptr);
}

Signals Signals::ThatEnd() {
  struct sigaction on_hangup{};
  sigaction(SIGHUP, nullptr, &on_hangup);
  return {SIGTERM, SIGINT, on_hangup.sa_handler == SIG_IGN ? SIGTERM : SIGHUP};
}

siginfo_t Signals::WaitInDetail() const {
  siginfo_t signal{};
  // It is interrupted when the process is stopped and goes on.
  while (sigwaitinfo(&set_, &signal) < 0) {
  }
  return signal;
}

}  // namespace fairshare
