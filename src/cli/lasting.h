// What the commands that run until a signal have in common.
#pragma once

#include <spdlog/common.h>

#include "cli/command.h"
#include "client/blocked_signals.h"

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

}  // namespace fairshare
