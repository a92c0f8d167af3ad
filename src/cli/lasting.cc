#include "cli/lasting.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "api/client.h"
#include "base/text.h"

namespace fairshare {
namespace {

absl::StatusOr<spdlog::level::level_enum> ParseLogLevel(const std::string& text) {
  const spdlog::level::level_enum level = spdlog::level::from_str(text);
  if (level == spdlog::level::off && text != "off")
    return Invalid(Quoted(text), " is not debug, info, warn, error or off");
  return level;
}

}  // namespace

void LogFlag::AddTo(CliCommand& command) {
  command.Option("--log-level", "LEVEL", Into(level_, ParseLogLevel),
                 "debug, info (default), warn, error or off");
}

void LogFlag::SetUpLogs() const {
  spdlog::set_default_logger(spdlog::stderr_color_mt("fairshare"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  spdlog::set_level(level_);
  SendGrpcLogsTo([](absl::string_view line) { spdlog::debug("gRPC: {}", Printable(line)); });
}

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

int Signals::Wait() const {
  int signal = 0;
  sigwait(&set_, &signal);
  return signal;
}

}  // namespace fairshare
