#include <grpc/support/log.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>

#include "api/client.h"
#include "base/duration.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "config/queue_file.h"
#include "server/daemon.h"

namespace fairshare {
namespace {

struct ServeFlags {
  std::string config;
  DaemonOptions daemon{.listen = std::string(kDefaultAddress)};
  spdlog::level::level_enum log_level = spdlog::level::info;
};

absl::StatusOr<spdlog::level::level_enum> ParseLogLevel(const std::string& text) {
  const spdlog::level::level_enum level = spdlog::level::from_str(text);
  if (level == spdlog::level::off && text != "off")
    return Invalid(Quoted(text), " is not debug, info, warn, error or off");
  return level;
}

absl::StatusOr<absl::Duration> ParseTimeout(const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration timeout, ParseDuration(text));
  if (timeout < absl::Milliseconds(100)) return Invalid(Quoted(text), " is shorter than 100ms");
  return timeout;
}

void SetUpLogs(spdlog::level::level_enum level) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("fairshare"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  spdlog::set_level(level);
  gpr_set_log_function(
      [](gpr_log_func_args* entry) { spdlog::debug("gRPC: {}", Printable(entry->message)); });
}

absl::Status Serve(ServeFlags& flags) {
  const Timeouts& timeouts = flags.daemon.timeouts;
  if (timeouts.node_lost < timeouts.node_unreachable) {
    return WrongUsage("--node-lost-after must not be shorter than --node-unreachable-after");
  }
  ASSIGN_OR_RETURN(flags.daemon.config,
                   flags.config.empty() ? DefaultConfig() : ReadQueueFile(flags.config));
  SetUpLogs(flags.log_level);

  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  ASSIGN_OR_RETURN(std::unique_ptr<Daemon> daemon, Daemon::Start(flags.daemon));
  spdlog::info("fairshare {} is listening on {}", Version(), daemon->address());
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) {
    spdlog::warn("SIGHUP does nothing: the queue file is read only at the start");
  }
  daemon.reset();
  spdlog::info("stopped");
  return absl::OkStatus();
}

}  // namespace

void AddServe(CliCommand& root) {
  const auto flags = std::make_shared<ServeFlags>();
  Timeouts& timeouts = flags->daemon.timeouts;
  root.Add("serve", "Run the daemon",
           {"fairshare serve --config config/queues.yaml",
            "fairshare serve --listen 127.0.0.1:9000"})
      .Option("--config", "FILE", flags->config,
              "The queue file; without one, a single queue root.default")
      .Option("--listen", "ADDR", flags->daemon.listen, "HOST:PORT; port 0 takes any free one")
      .Option("--node-unreachable-after", "TIME", Into(timeouts.node_unreachable, ParseTimeout),
              "Silence after which a node gets no new work (30s)")
      .Option("--node-lost-after", "TIME", Into(timeouts.node_lost, ParseTimeout),
              "Silence after which its work is pending again (5m)")
      .Option("--log-level", "LEVEL", Into(flags->log_level, ParseLogLevel),
              "debug, info (default), warn, error or off")
      .Run([flags] { return Serve(*flags); });
}

}  // namespace fairshare
