#include "server/daemon.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <spdlog/spdlog.h>

#include "absl/time/clock.h"
#include "api/standby.h"
#include "base/address.h"
#include "base/status.h"
#include "base/text.h"
#include "server/archive.h"
#include "server/engine.h"
#include "server/heartbeats.h"
#include "server/monitor.h"
#include "server/run_on_loop.h"
#include "server/services.h"

namespace fairshare {
namespace {

// A node may miss several heartbeats before it is unreachable.
constexpr int kBeatsPerTimeout = 6;
// Streams never end by themselves, so stopping cancels them after this long.
constexpr absl::Duration kLastReplies = absl::Milliseconds(100);

// Finds the streams of peers that vanished without closing them.
constexpr int kKeepaliveMillis = 60'000;
constexpr int kShortestClientPingMillis = 1000;

// What replaces these calls is not in the gRPC of Debian.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const DaemonOptions& options) {
  if (!options.tls) return grpc::InsecureServerCredentials();
  constexpr unsigned kSecondsBetweenReads = 1;
  grpc::experimental::TlsServerCredentialsOptions tls(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          options.key_file, options.certificate_file, options.client_authority_file,
          kSecondsBetweenReads));
  tls.watch_identity_key_cert_pairs();
  if (!options.client_authority_file.empty()) {
    tls.watch_root_certs();
    tls.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(tls);
}
#pragma GCC diagnostic pop

std::string AdvertisedAddress(const DaemonOptions& options, const std::string& host, int port) {
  if (!options.advertise.empty()) return options.advertise;
  return absl::StrCat(host == "[::]" || host == "0.0.0.0" ? HostName() : host, ":", port);
}

class GrpcDaemon final : public Daemon {
 public:
  GrpcDaemon(const DaemonOptions& options, std::unique_ptr<DataDirectory> directory)
      : directory_(std::move(directory)),
        gate_(tokens_, options.calls_per_second, monitor_.meters()),
        engine_(options, *directory_, entrance()) {
    const Entrance entrance = this->entrance();
    endpoints_ = {MakeNodeService(entrance, heartbeats_,
                                  options.timeouts.node_unreachable / kBeatsPerTimeout),
                  MakeAppService(entrance, heartbeats_),
                  MakeQueryService(entrance),
                  MakeAdminService(entrance, engine_),
                  MakeUsageService(entrance),
                  MakeTunnelService(entrance, heartbeats_),
                  MakePlanService(entrance, engine_),
                  MakeEventService(entrance),
                  MakeReflectionService(entrance)};
  }

  ~GrpcDaemon() override {
    if (server_ != nullptr) server_->GetHealthCheckService()->Shutdown();
    engine_.Stop();
    archive_.Stop();
    if (server_ == nullptr) return;
    server_->Shutdown(absl::ToChronoTime(absl::Now() + kLastReplies));
    server_->Wait();
  }

  absl::Status Listen(const DaemonOptions& options, const Address& address) {
    // A lone daemon answers once it is ready. On etcd it must first know the port to tell others.
    if (!options.etcd) RETURN_IF_ERROR(engine_.Load(""));
    archive_.Start([this](absl::FunctionRef<absl::Status(Journal&)> read) {
      return engine_.WithJournal(read);
    });
    grpc::EnableDefaultHealthCheckService(true);
    grpc::ServerBuilder builder;
    const std::string wanted = absl::StrCat(address.host, ":", address.port);
    int port = 0;
    builder.AddListeningPort(wanted, CredentialsFor(options), &port);
    // By default a second daemon could bind the same port and take half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, limits::kCallsPerConnection);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMillis);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kShortestClientPingMillis);
    builder.SetMaxReceiveMessageSize(limits::kMessageBytes);
    std::vector<Pusher*> pushers = {&monitor_};
    for (const Endpoint& endpoint : endpoints_) {
      builder.RegisterService(endpoint.service.get());
      if (endpoint.pusher != nullptr) pushers.push_back(endpoint.pusher);
    }
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return WrongState("cannot listen on ", Printable(wanted),
                        ": the port is in use, or the address is not this machine's");
    }
    address_ = absl::StrCat(address.host, ":", port);
    if (options.etcd) {
      server_->GetHealthCheckService()->SetServingStatus(false);
      RETURN_IF_ERROR(engine_.Load(AdvertisedAddress(options, address.host, port)));
    }
    engine_.Start(std::move(pushers), [this](std::optional<uint64_t> term) {
      heartbeats_.set_term(term.value_or(0));
      server_->GetHealthCheckService()->SetServingStatus(term.has_value());
    });
    return absl::OkStatus();
  }

  void Reload() override {
    v1::ReloadConfigResponse outcome;
    if (const absl::Status status = engine_.queue_file().Reload("SIGHUP", {}, outcome);
        !status.ok())
      spdlog::warn("the reload changed nothing{}",
                   IsStandby(status) ? ", as this is a standby" : "");
  }

  absl::StatusOr<std::string> Vouch(const std::string& user,
                                    const std::vector<std::string>& groups) override {
    v1::VouchRequest account;
    account.set_node(HostName());
    account.set_user(user);
    account.mutable_groups()->Assign(groups.begin(), groups.end());
    std::string secret;
    RETURN_IF_ERROR(RunOnLoop(inbox_, [&](Scheduler& /*scheduler*/) {
      ASSIGN_OR_RETURN(secret, tokens_.Vouch(account, nullptr, absl::Now()));
      return absl::OkStatus();
    }));
    return secret;
  }

  Entrance entrance() override { return {inbox_, gate_, tokens_, monitor_, archive_}; }
  const std::string& address() const override { return address_; }

 private:
  std::unique_ptr<DataDirectory> directory_;
  Inbox inbox_;
  TokenTable tokens_;
  Archive archive_{directory_->PathOf(kHistoryFile), directory_->noted_commit()};
  Monitor monitor_{&archive_};
  Gate gate_;
  Heartbeats heartbeats_{inbox_, tokens_.app_tokens()};
  Engine engine_;
  std::vector<Endpoint> endpoints_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace

absl::StatusOr<Address> ListeningAddress(const std::string& listen, const DaemonOptions& options) {
  ASSIGN_OR_RETURN(Address address, ParseAddress(listen));
  if (!address.loopback && !options.tls && !options.allow_plaintext) {
    return Invalid(Printable(listen),
                   " is beyond loopback, where tokens could be read without TLS; run "
                   "`fairshare tls init` first, or pass --insecure-no-tls");
  }
  return address;
}

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const DaemonOptions& options) {
  ASSIGN_OR_RETURN(const Address address, ListeningAddress(options.listen, options));
  ASSIGN_OR_RETURN(std::unique_ptr<DataDirectory> directory,
                   DataDirectory::Lock(options.data_directory));
  auto daemon = std::make_unique<GrpcDaemon>(options, std::move(directory));
  RETURN_IF_ERROR(daemon->Listen(options, address));
  return daemon;
}

}  // namespace fairshare
