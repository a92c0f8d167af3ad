
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <thread>

#include "absl/strings/ascii.h"
#include "agent/agent.h"
#include "auth/certificates.h"
#include "base/address.h"
#include "cli/agent.h"
#include "cli/commands.h"
#include "cli/serve.h"

namespace fairshare {

namespace {

struct DevFlags {
  ServeFlags serve;
  AgentOptions agent;
};

absl::StatusOr<ClientOptions> WayToOwnDaemon(const ServeFlags& flags, const Daemon& daemon) {
  ClientOptions way{.addresses = {daemon.address()}, .tls = flags.daemon.tls.has_value()};
  ASSIGN_OR_RETURN(way.token, ReadFile(flags.daemon.data_directory + "/admin.token"));
  absl::StripAsciiWhitespace(&way.token);
  if (!flags.daemon.tls) return way;
  way.server_name = FirstHostOf(flags.daemon.tls->certificate);
  ASSIGN_OR_RETURN(way.authority, ReadCertificate(flags.daemon.data_directory + "/tls/ca.crt"));
  return way;
}

absl::Status Dev(DevFlags& flags) {
  const Signals signals = {SIGTERM, SIGINT, SIGHUP};
  ASSIGN_OR_RETURN(const std::unique_ptr<Daemon> daemon, StartDaemon(flags.serve));
  ASSIGN_OR_RETURN(ClientOptions way, WayToOwnDaemon(flags.serve, *daemon));
  flags.agent.data_directory = flags.serve.daemon.data_directory + "/agent";
  // Whoever starts it is the admin.
  if (geteuid() == 0) flags.agent.run_as = "root";
  ASSIGN_OR_RETURN(const std::unique_ptr<Agent> agent,
                   Agent::Make(std::move(flags.agent), std::move(way)));
  const std::jthread waiter([&] {
    ReloadUntilStopped(*daemon, signals);
    agent->Stop(/*and_commands=*/true);
  });
  bool announced = false;
  absl::Status status = agent->Run([&] {
    if (std::exchange(announced, true)) return;
    Announce(*daemon);
    spdlog::info("in another shell, try: fairshare run -- hostname");
  });
  kill(getpid(), SIGTERM);
  return status;
}

}  // namespace

void AddDev(CliCommand& root) {
  const auto flags = std::make_shared<DevFlags>();
  CliCommand command =
      root.Add("dev", "Run a daemon with this machine as its one node",
               {"fairshare dev", "fairshare dev --config queues.yaml --resources cpu=4"});
  flags->serve.AddBasicsTo(command);
  AddNodeFlags(command, flags->agent);
  command.Run([flags] { return Dev(*flags); });
}

}  // namespace fairshare
