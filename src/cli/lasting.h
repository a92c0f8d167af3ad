// What the commands that run until a signal have in common.
#pragma once

#include <spdlog/common.h>

#include <csignal>
#include <initializer_list>

#include "cli/command.h"

namespace fairshare {

// --log-level and --log-format
class LogFlag {
 public:
  void AddTo(CliCommand& command);
  void SetUpLogs() const;

 private:
  spdlog::level::level_enum level_ = spdlog::level::info;
  bool json_ = false;
};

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
