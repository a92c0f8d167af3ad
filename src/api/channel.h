// What the clients of the daemon and of etcd share.
#pragma once

#include <google/protobuf/message.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/support/channel_arguments.h>

#include <memory>
#include <string>

#include "api/channel_options.h"
#include "api/grpc_status.h"
#include "base/status.h"

namespace fairshare {

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           const ChannelOptions& options,
                                           grpc::ChannelArguments arguments);

// `path` is "/package.Service/Method".
absl::Status CallOnce(const std::shared_ptr<grpc::Channel>& channel, grpc::ClientContext& context,
                      const std::string& path, const google::protobuf::Message& request,
                      google::protobuf::Message& response);

}  // namespace fairshare
