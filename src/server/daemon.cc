#include "server/daemon.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include <thread>

#include "base/status.h"
#include "base/text.h"
#include "server/address.h"
#include "server/loop.h"
#include "server/services.h"

namespace fairshare {
namespace {

// A node may miss several heartbeats before it is unreachable.
constexpr int kBeatsPerTimeout = 6;
// Streams never end by themselves, so stopping cancels them after this long.
constexpr absl::Duration kLastReplies = absl::Milliseconds(100);

class GrpcDaemon final : public Daemon {
 public:
  explicit GrpcDaemon(const DaemonOptions& options)
      : scheduler_(options.config, {.timeouts = options.timeouts}),
        endpoints_{MakeNodeService(inbox_, options.timeouts.node_unreachable / kBeatsPerTimeout),
                   MakeAppService(inbox_), MakeQueryService(inbox_)} {}

  ~GrpcDaemon() override {
    if (server_ == nullptr) return;
    server_->GetHealthCheckService()->Shutdown();
    inbox_.Close();
    loop_.join();
    server_->Shutdown(absl::ToChronoTime(absl::Now() + kLastReplies));
    server_->Wait();
  }

  absl::Status Listen(const ListenAddress& address) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    const std::string wanted = absl::StrCat(address.host, ":", address.port);
    int port = 0;
    builder.AddListeningPort(wanted, grpc::InsecureServerCredentials(), &port);
    // By default a second daemon could bind the same port and take half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(limits::kMessageBytes);
    std::vector<Pusher*> pushers;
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
    loop_ = std::thread([this, pushers] { Loop(scheduler_, inbox_, pushers).Run(); });
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

 private:
  Scheduler scheduler_;
  Inbox inbox_;
  std::vector<Endpoint> endpoints_;
  std::unique_ptr<grpc::Server> server_;
  std::thread loop_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const DaemonOptions& options) {
  ASSIGN_OR_RETURN(const ListenAddress address, ParseListenAddress(options.listen));
  if (!address.loopback)
    return Invalid("calls are not authenticated, so the daemon listens only on loopback");
  auto daemon = std::make_unique<GrpcDaemon>(options);
  RETURN_IF_ERROR(daemon->Listen(address));
  return daemon;
}

}  // namespace fairshare
