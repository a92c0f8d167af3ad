#include "api/daemon_link.h"

#include "absl/time/clock.h"
#include "api/channel.h"
#include "base/limits.h"

namespace fairshare {

absl::Status DaemonLink::Call(const OutgoingCall& call, google::protobuf::Message& response) {
  if (const std::unique_lock lock(connection_mutex_, std::try_to_lock); lock && !UsesChannel()) {
    RETURN_IF_ERROR(Connect(call.timeout));
    absl::Status status = connection_->Call(call, response);
    // Closing it tells the daemon that nobody waits for the answer any more.
    if (connection_->has_given_up() || UsesChannel()) connection_.reset();
    return status;
  }
  grpc::ClientContext context;
  if (!call.authorization.empty()) context.AddMetadata("authorization", call.authorization);
  context.set_deadline(absl::ToChronoTime(absl::Now() + call.timeout));
  return CallOnce(Channel(), context, call.path, call.request, response);
}

void DaemonLink::SendAhead(const OutgoingCall& call) {
  const std::unique_lock lock(connection_mutex_, std::try_to_lock);
  if (!lock || UsesChannel()) return;
  failure_ahead_ = Connect(call.timeout);
  if (failure_ahead_.ok()) connection_->SendAhead(call);
}

absl::Status DaemonLink::Connect(absl::Duration timeout) {
  RETURN_IF_ERROR(std::exchange(failure_ahead_, absl::OkStatus()));
  if (connection_ != nullptr && connection_->CanCall()) return absl::OkStatus();
  ASSIGN_OR_RETURN(connection_, CallConnection::Open(address_, options_, pings_, timeout));
  return absl::OkStatus();
}

bool DaemonLink::UsesChannel() {
  const std::lock_guard lock(channel_mutex_);
  return channel_ != nullptr || (options_.tls && options_.authority.empty());
}

std::shared_ptr<grpc::Channel> DaemonLink::Channel() {
  if (const std::unique_lock idle(connection_mutex_, std::try_to_lock); idle) connection_.reset();
  const std::lock_guard lock(channel_mutex_);
  if (channel_ != nullptr) return channel_;
  const auto silence = static_cast<int>(absl::ToInt64Milliseconds(pings_.after_silence));
  const auto answer = static_cast<int>(absl::ToInt64Milliseconds(pings_.answer));
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(limits::kMessageBytes);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, silence);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, answer);
  // A newer gRPC goes by this instead, and would wait a minute.
  arguments.SetInt("grpc.http2.ping_timeout_ms", answer);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Despite its name, this is how long a connection may take to make.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, answer);
  return channel_ = OpenChannel(address_, options_, arguments);
}

}  // namespace fairshare
