
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <thread>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "agent/agent.h"
#include "api/certificates.h"
#include "base/address.h"
#include "cli/agent.h"
#include "cli/commands.h"
#include "cli/serve.h"
#include "server/services.h"

namespace fairshare {

namespace {

constexpr const char* kDevHttpAddress = "127.0.0.1:7412";

struct DevFlags {
  ServeFlags serve;
  AgentOptions agent;
};

absl::StatusOr<ClientOptions> WayToOwnDaemon(const ServeFlags& flags, const Daemon& daemon) {
  ClientOptions way{.addresses = {daemon.address()},
                    .channel = {.tls = flags.daemon.tls.has_value()}};
  ASSIGN_OR_RETURN(way.token, ReadFile(flags.daemon.data_directory + "/admin.token"));
  absl::StripAsciiWhitespace(&way.token);
  if (!flags.daemon.tls) return way;
  way.channel.server_name = FirstHostOf(flags.daemon.tls->certificate);
  ASSIGN_OR_RETURN(way.channel.authority,
                   ReadCertificate(flags.daemon.data_directory + "/tls/ca.crt"));
  return way;
}

// The link gets into logs and a browser's history, so its token can only read. It is kept, so that
// an open page stays signed in over a restart.
absl::StatusOr<std::string> PageToken(const ServeFlags& flags, Daemon& daemon, Client admin) {
  const std::string path = flags.daemon.data_directory + "/page.token";
  std::string secret(absl::StripAsciiWhitespace(ReadFile(path).value_or("")));
  const auto known = daemon.entrance().tokens.Authenticate(secret, absl::Now());
  if (known.ok() && (*known)->role() == v1::ROLE_READ_ONLY) return secret;
  v1::CreateTokenRequest request;
  request.set_name("page");
  request.set_role(v1::ROLE_READ_ONLY);
  request.set_retry_key("page.token");
  ASSIGN_OR_RETURN(const auto made, admin.Call<v1::CreateTokenResponse>(request));
  RETURN_IF_ERROR(WritePrivateFile(path, made.secret() + "\n"));
  return made.secret();
}

absl::Status Dev(DevFlags& flags) {
  const Signals signals = {SIGTERM, SIGINT, SIGHUP};
  // A second `dev` on another port must not fail over the page's.
  if (flags.serve.http.empty())
    flags.serve.http =
        flags.serve.daemon.listen == kDefaultAddress ? kDevHttpAddress : "127.0.0.1:0";
  ASSIGN_OR_RETURN(const std::unique_ptr<Daemon> daemon, StartDaemon(flags.serve));
  ASSIGN_OR_RETURN(ClientOptions way, WayToOwnDaemon(flags.serve, *daemon));
  ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> http, StartHttp(flags.serve, *daemon));
  ASSIGN_OR_RETURN(const std::string page_token, PageToken(flags.serve, *daemon, Client(way)));
  const std::unique_ptr<LoginSocket> login = StartLogin(flags.serve, *daemon);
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
    spdlog::info("the status page is at {}/#token={}", http->url(), page_token);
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
  command.Option(
      "--http", "ADDR", flags->serve.http,
      "HOST:PORT for the status page; by default port 7412, or with --listen any free one");
  AddNodeFlags(command, flags->agent);
  command.Run([flags] { return Dev(*flags); });
}

}  // namespace fairshare
