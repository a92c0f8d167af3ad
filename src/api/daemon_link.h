// The one connection to an address of a daemon. Threads may share it.
#pragma once

#include <google/protobuf/message.h>

#include <memory>
#include <mutex>

#include "api/call_connection.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace fairshare {

// It is a CallConnection while calls come one at a time. From the first stream, or the first call
// beside another, it is gRPC's channel. So it is from the start if the system's authorities are to
// be trusted, as gRPC alone says which those are.
class DaemonLink {
 public:
  DaemonLink(std::string address, ChannelOptions options, Pings pings)
      : address_(std::move(address)), options_(std::move(options)), pings_(pings) {}

  absl::Status Call(const OutgoingCall& call, google::protobuf::Message& response);
  // It is only a hint, and does nothing once there is a channel.
  void SendAhead(const OutgoingCall& call);
  std::shared_ptr<grpc::Channel> Channel();

 private:
  bool UsesChannel();
  absl::Status Connect(absl::Duration timeout);

  const std::string address_;
  const ChannelOptions options_;
  const Pings pings_;
  std::mutex connection_mutex_;
  std::unique_ptr<CallConnection> connection_;
  absl::Status failure_ahead_;  // For the next call, which need not wait to find it out again.
  std::mutex channel_mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace fairshare
