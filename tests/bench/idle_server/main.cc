// A node service that does nothing: the most that gRPC allows on this machine.
#include <grpcpp/grpcpp.h>

#include <iostream>

#include "absl/synchronization/mutex.h"
#include "fairshare/v1/node_service.grpc.pb.h"

namespace fairshare {
namespace {

using EchoReactor =
    grpc::ServerBidiReactor<v1::StreamHeartbeatsRequest, v1::StreamHeartbeatsResponse>;

class EmptyAnswers final : public EchoReactor {
 public:
  EmptyAnswers() { StartRead(&request_); }

 private:
  void OnReadDone(bool ok) override {
    response_.set_answered(response_.answered() + 1);
    if (ok) {
      StartWrite(&response_);
    } else {
      Finish(grpc::Status::OK);
    }
  }
  void OnWriteDone(bool /*ok*/) override { StartRead(&request_); }
  void OnDone() override { delete this; }

  v1::StreamHeartbeatsRequest request_;
  v1::StreamHeartbeatsResponse response_;
};

class IdleService final : public v1::NodeService::CallbackService {
  grpc::ServerUnaryReactor* Heartbeat(grpc::CallbackServerContext* context,
                                      const v1::HeartbeatRequest* /*request*/,
                                      v1::HeartbeatResponse* /*response*/) override {
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

  EchoReactor* StreamHeartbeats(grpc::CallbackServerContext* /*context*/) override {
    return new EmptyAnswers();
  }
};

}  // namespace
}  // namespace fairshare

int main() {
  // As in the daemon.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  fairshare::IdleService service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  std::cerr << "listening on 127.0.0.1:" << port << "\n";
  server->Wait();
}
