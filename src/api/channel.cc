#include "api/channel.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

namespace fairshare {

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           const ChannelOptions& options,
                                           grpc::ChannelArguments arguments) {
  // A web proxy from the environment is no way to reach a cluster's own machines.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A shared subchannel would carry over the back-off from the last failed attempt.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  if (!options.server_name.empty()) arguments.SetSslTargetNameOverride(options.server_name);
  const auto credentials =
      options.tls ? grpc::SslCredentials({options.authority, options.key, options.certificate})
                  : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(address, credentials, arguments);
}

absl::Status CallOnce(const std::shared_ptr<grpc::Channel>& channel, grpc::ClientContext& context,
                      const std::string& path, const google::protobuf::Message& request,
                      google::protobuf::Message& response) {
  using google::protobuf::Message;
  grpc::CompletionQueue queue;
  grpc::Status status;
  const auto call = grpc::TemplatedGenericStub<Message, Message>(channel).PrepareUnaryCall(
      &context, path, request, &queue);
  call->StartCall();
  call->Finish(&response, &status, nullptr);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  return FromGrpc(status);
}

}  // namespace fairshare
