#include "cli/serve.h"

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <csignal>
#include <filesystem>
#include <thread>

#include "api/client.h"
#include "base/address.h"
#include "base/duration.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "config/client_profile.h"
#include "config/queue_file.h"
#include "config/review.h"
#include "server/daemon.h"
#include "store/data_directory.h"
#include "web/web_server.h"

namespace fairshare {
namespace {

absl::StatusOr<absl::Duration> ParseTimeout(const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration timeout, ParseDuration(text));
  if (timeout < absl::Milliseconds(100)) return Invalid(Quoted(text), " is shorter than 100ms");
  return timeout;
}

std::string InDataDirectory(const ServeFlags& flags, const char* name) {
  return std::filesystem::absolute(flags.daemon.data_directory) / name;
}

// Without flags it takes what `tls init` made, if anything.
absl::Status ReadTls(ServeFlags& flags) {
  if (flags.daemon.certificate_file.empty() != flags.daemon.key_file.empty())
    return WrongUsage("give both --tls-cert and --tls-key");
  if (flags.daemon.allow_plaintext && !flags.daemon.certificate_file.empty())
    return WrongUsage("give --tls-cert or --insecure-no-tls, not both");
  if (flags.daemon.certificate_file.empty() && !flags.daemon.allow_plaintext &&
      Exists(InDataDirectory(flags, "tls/server.crt"))) {
    flags.daemon.certificate_file = InDataDirectory(flags, "tls/server.crt");
    flags.daemon.key_file = InDataDirectory(flags, "tls/server.key");
  }
  if (!flags.daemon.certificate_file.empty()) {
    ASSIGN_OR_RETURN(flags.daemon.tls,
                     ReadIdentity(flags.daemon.certificate_file, flags.daemon.key_file));
  }
  if (flags.daemon.client_authority_file.empty()) return absl::OkStatus();
  if (!flags.daemon.tls)
    return WrongUsage("--tls-client-ca needs TLS; run `fairshare tls init` first");
  ASSIGN_OR_RETURN(flags.daemon.client_authority,
                   ReadCertificate(flags.daemon.client_authority_file));
  return absl::OkStatus();
}

absl::Status ReadStore(ServeFlags& flags) {
  // A quarter of etcd's default quota.
  constexpr int64_t kUsageBytesOnEtcd = int64_t{512} << 20;
  DaemonOptions& daemon = flags.daemon;
  ASSIGN_OR_RETURN(daemon.etcd, flags.etcd.Options(daemon.allow_plaintext));
  if (daemon.etcd || flags.keep_usage_bytes)
    daemon.keep_usage_bytes = flags.keep_usage_bytes.value_or(kUsageBytesOnEtcd);
  if (daemon.advertise.empty()) return absl::OkStatus();
  if (!daemon.etcd) return WrongUsage("--advertise needs --etcd");
  RETURN_IF_ERROR(CheckName("--advertise", daemon.advertise));
  return Within("--advertise", ParseAddress(daemon.advertise).status());
}

ClientProfile LocalProfile(const ServeFlags& flags, Address address) {
  if (address.host == "[::]" || address.host == "0.0.0.0")
    address = {.host = "127.0.0.1", .port = address.port, .loopback = true};
  ClientProfile profile{.server = absl::StrCat(address.host, ":", address.port),
                        .token_file = InDataDirectory(flags, "admin.token"),
                        .insecure_no_tls = !flags.daemon.tls && !address.loopback};
  if (!flags.daemon.tls) return profile;
  profile.server_name = FirstHostOf(flags.daemon.tls->certificate);
  const std::filesystem::path beside =
      std::filesystem::absolute(flags.daemon.certificate_file).parent_path();
  if (Exists(beside / "ca.crt")) profile.ca_file = beside / "ca.crt";
  if (!flags.daemon.client_authority_file.empty() && Exists(beside / "client.crt")) {
    profile.cert_file = beside / "client.crt";
    profile.key_file = beside / "client.key";
  }
  return profile;
}

// It compares the text, as Kubernetes replaces a ConfigMap's file by moving a link above it.
void ReloadOnChanges(const std::stop_token& stop, const DaemonOptions& options, Daemon& daemon) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::string tried = options.config_text;
  std::string last = tried;
  while (!std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(1),
                                                 [&] { return stop.stop_requested(); })) {
    const std::string text = ReadFile(options.config_file).value_or(tried);
    // One that is still being written is not the same twice.
    if (std::exchange(last, text) == text && std::exchange(tried, text) != text) daemon.Reload();
  }
}

absl::Status Serve(ServeFlags& flags) {
  const Signals signals = {SIGTERM, SIGINT, SIGHUP};
  ASSIGN_OR_RETURN(std::unique_ptr<Daemon> daemon, StartDaemon(flags));
  ASSIGN_OR_RETURN(std::unique_ptr<HttpServer> http, StartHttp(flags, *daemon));
  if (http != nullptr) spdlog::info("the status page is at {}/", http->url());
  std::unique_ptr<LoginSocket> login = StartLogin(flags, *daemon);
  Announce(*daemon);
  std::jthread watcher;
  if (flags.watches_config)
    watcher = std::jthread(ReloadOnChanges, std::cref(flags.daemon), std::ref(*daemon));
  ReloadUntilStopped(*daemon, signals);
  watcher = {};
  login.reset();
  http.reset();
  daemon.reset();
  spdlog::info("stopped");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Daemon>> StartDaemon(ServeFlags& flags) {
  if (flags.daemon.data_directory.empty()) return WrongUsage("--data-dir is empty");
  RETURN_IF_ERROR(ReadTls(flags));
  if (!flags.http.empty())
    RETURN_IF_ERROR(Within("--http", ListeningAddress(flags.http, flags.daemon).status()));
  const Timeouts& timeouts = flags.daemon.timeouts;
  if (timeouts.node_lost < timeouts.node_unreachable) {
    return WrongUsage("--node-lost-after must not be shorter than --node-unreachable-after");
  }
  RETURN_IF_ERROR(ReadStore(flags));
  flags.daemon.config = DefaultConfig();
  if (!flags.config.empty()) {
    ASSIGN_OR_RETURN(flags.daemon.config_text, ReadFile(flags.config));
    ASSIGN_OR_RETURN(flags.daemon.config, ParseQueueFile(flags.daemon.config_text, flags.config));
  }
  flags.log.SetUpLogs();
  flags.daemon.config_file = flags.config;
  for (const std::string& warning : Warnings(flags.daemon.config))
    spdlog::warn("{}", Printable(warning));

  // A limit on file size is then a failed write, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  ASSIGN_OR_RETURN(std::unique_ptr<Daemon> daemon, Daemon::Start(flags.daemon));
  if (const absl::Status noted =
          NoteLocalDaemon(LocalProfile(flags, ParseAddress(daemon->address()).value()));
      !noted.ok()) {
    spdlog::warn("clients of this account will need --token-file: {}",
                 std::string(noted.message()));
  }
  if (flags.daemon.tls)
    spdlog::info("TLS is on{}",
                 flags.daemon.client_authority_file.empty() ? "" : ", with client certificates");
  if (flags.daemon.allow_plaintext)
    spdlog::warn("TLS is off, so anyone on the network can read tokens");
  return daemon;
}

absl::StatusOr<std::unique_ptr<HttpServer>> StartHttp(const ServeFlags& flags, Daemon& daemon) {
  if (flags.http.empty()) return nullptr;
  return StartWebServer(flags.http, daemon, flags.daemon);
}

std::unique_ptr<LoginSocket> StartLogin(const ServeFlags& flags, Daemon& daemon) {
  if (flags.no_login) return nullptr;
  const ClientProfile here = LocalProfile(flags, ParseAddress(daemon.address()).value());
  const ClientOptions way{.addresses = {here.server},
                          .channel = {.tls = flags.daemon.tls.has_value(),
                                      .authority = ReadFile(here.ca_file).value_or(""),
                                      .server_name = here.server_name}};
  auto socket = LoginSocket::Open(LoginDirectory(/*of_agent=*/false), WayIn(way),
                                  std::bind_front(&Daemon::Vouch, &daemon));
  if (socket.ok()) return *std::move(socket);
  spdlog::info("accounts cannot sign in here: {}", std::string(socket.status().message()));
  return nullptr;
}

void Announce(const Daemon& daemon) {
  spdlog::info("fairshare {} is listening on {}", Version(), daemon.address());
}

void ReloadUntilStopped(Daemon& daemon, const Signals& signals) {
  while (signals.Wait() == SIGHUP) daemon.Reload();
}

ServeFlags::ServeFlags()
    : daemon{.listen = std::string(kDefaultAddress), .data_directory = DefaultDataDirectory()} {}

void ServeFlags::AddBasicsTo(CliCommand& command) {
  command
      .Option("--config", "FILE", config,
              "The queue file; without one, a single queue root.default")
      .Option("--listen", "ADDR", daemon.listen, "HOST:PORT; port 0 takes any free one")
      .Option("--data-dir", "DIR", daemon.data_directory,
              "Where the store and admin.token are kept")
      .Flag("--no-login", no_login,
            "Do not let this machine's ordinary accounts in without a token");
  log.AddTo(command);
}

void AddServe(CliCommand& root) {
  const auto flags = std::make_shared<ServeFlags>();
  Timeouts& timeouts = flags->daemon.timeouts;
  CliCommand command = root.Add("serve", "Run the daemon",
                                {"fairshare serve --config config/queues.yaml",
                                 "fairshare serve --listen 127.0.0.1:9000 --http 127.0.0.1:9001"});
  flags->AddBasicsTo(command);
  command.Flag("--watch-config", flags->watches_config, "Reload the queue file whenever it changes")
      .Option("--http", "ADDR", flags->http,
              "HOST:PORT for the status page and /metrics; by default none")
      .Option("--tls-cert", "FILE", flags->daemon.certificate_file,
              "The daemon's certificate; by default the one from `tls init`")
      .Option("--tls-key", "FILE", flags->daemon.key_file, "Its key")
      .Option("--tls-client-ca", "FILE", flags->daemon.client_authority_file,
              "Also require a client certificate signed by this authority")
      .Flag("--insecure-no-tls", flags->daemon.allow_plaintext, "Use no TLS, even beyond loopback")
      .Option("--keep-usage", "TIME", Into(flags->daemon.keep_usage, ParseDuration),
              "How long usage, history and events are kept (for ever)")
      .Option("--keep-usage-size", "SIZE", Into(flags->keep_usage_bytes, ParseSize),
              "How much room they may take (on etcd 512Mi, otherwise any)")
      .Option("--rate-limit", "N",
              Into(flags->daemon.calls_per_second,
                   [](const std::string& text) { return ParseInteger(text, 1, 1'000'000'000); }),
              "Calls a second for each token (2000)")
      .Option("--node-unreachable-after", "TIME", Into(timeouts.node_unreachable, ParseTimeout),
              "Silence after which a node gets no new work (30s)")
      .Option("--node-lost-after", "TIME", Into(timeouts.node_lost, ParseTimeout),
              "Silence after which its work is given up as lost (5m)");
  flags->etcd.AddTo(command);
  command
      .Option("--advertise", "ADDR", flags->daemon.advertise,
              "Where standbys send callers while this daemon leads; by default as --listen")
      .Run([flags] { return Serve(*flags); });
}

}  // namespace fairshare
