// Unary calls as tasks. A handler gives the work as lambdas, which run on the loop.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <memory>
#include <utility>

#include "base/status.h"
#include "server/inbox.h"

namespace fairshare {

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

// ApplyStep: Scheduler& -> absl::StatusOr<T>. If that succeeds, AnswerStep: (Scheduler&, T) ->
// Status.
template <typename ApplyStep, typename AnswerStep>
class UnaryTask final : public Task {
 public:
  UnaryTask(grpc::ServerUnaryReactor* reactor, ApplyStep apply, AnswerStep answer)
      : reactor_(reactor), apply_(std::move(apply)), answer_(std::move(answer)) {}

  void Apply(Scheduler& scheduler) override { applied_ = apply_(scheduler); }
  void Answer(Scheduler& scheduler) override {
    status_ = applied_.ok() ? answer_(scheduler, *applied_) : applied_.status();
  }
  void Send() override { reactor_->Finish(ToGrpc(status_)); }
  void Fail(const absl::Status& status) override { reactor_->Finish(ToGrpc(status)); }

 private:
  grpc::ServerUnaryReactor* reactor_;
  ApplyStep apply_;
  AnswerStep answer_;
  std::invoke_result_t<ApplyStep, Scheduler&> applied_;
  absl::Status status_;
};

// gRPC keeps the request and the response alive until the call is finished.
struct UnaryCall {
  Inbox& inbox;
  Lane lane;
  grpc::CallbackServerContext* context;
  const google::protobuf::Message* request;

  template <typename ApplyStep, typename AnswerStep>
  grpc::ServerUnaryReactor* Run(ApplyStep apply, AnswerStep answer) const {
    // Large requests weigh more, which bounds the memory that waits in the inbox.
    constexpr size_t kBytesPerWeight = 4096;
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    inbox.Post(lane,
               std::make_shared<UnaryTask<ApplyStep, AnswerStep>>(reactor, std::move(apply),
                                                                  std::move(answer)),
               1 + request->ByteSizeLong() / kBytesPerWeight);
    return reactor;
  }

  // `change`: Scheduler& -> absl::Status.
  template <typename Change>
  grpc::ServerUnaryReactor* Mutate(Change change) const {
    return Run(
        [change](Scheduler& scheduler) -> absl::StatusOr<bool> {
          RETURN_IF_ERROR(change(scheduler));
          return true;
        },
        [](Scheduler& /*scheduler*/, bool /*applied*/) { return absl::OkStatus(); });
  }

  // `read`: Scheduler& -> absl::Status.
  template <typename Read>
  grpc::ServerUnaryReactor* Query(Read read) const {
    return Run([](Scheduler& /*scheduler*/) -> absl::StatusOr<bool> { return true; },
               [read](Scheduler& scheduler, bool /*applied*/) { return read(scheduler); });
  }
};

}  // namespace fairshare
