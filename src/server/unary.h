// Unary calls as tasks. A handler gives the work as lambdas, which run on the loop.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <memory>
#include <utility>

#include "api/grpc_status.h"
#include "base/fingerprint.h"
#include "base/status.h"
#include "base/stopwatch.h"
#include "server/answers.h"
#include "server/monitor.h"
#include "server/services.h"

namespace fairshare {

using Context = grpc::CallbackServerContext;
using UnaryReactor = grpc::ServerUnaryReactor;

// What the steps of a call may use. They run on the loop.
struct Call {
  const CoreView& view() const { return scheduler.view(); }

  Scheduler& scheduler;
  const Credential& caller;
};

inline AppIdentity IdentityOf(const App& app) {
  return {Number(app.id()), absl::ToUnixMicros(app.facts.submitted),
          Fingerprint(app.facts.settings.user)};
}

// The token of an app ends with it.
inline absl::Status CheckAppToken(Call call) {
  if (!call.caller.app()) return absl::OkStatus();
  const App* const app = call.view().apps.Find(AppId{call.caller.app()->id});
  if (app != nullptr && !app->retired() && !app->facts.barred &&
      IdentityOf(*app).submitted == call.caller.app()->submitted)
    return absl::OkStatus();
  return absl::UnauthenticatedError("the token's app has ended, or its user is disabled");
}

// ApplyStep: Call -> absl::StatusOr<T>. If that succeeds, AnswerStep: (Call, T) -> absl::Status, or
// a Sequel if the answer may go on in history.
template <typename ApplyStep, typename AnswerStep>
class UnaryTask final : public Task {
 public:
  UnaryTask(grpc::ServerUnaryReactor* reactor, Entrance entrance,
            std::shared_ptr<Credential> caller, bool is_page, ApplyStep apply, AnswerStep answer)
      : reactor_(reactor),
        entrance_(entrance),
        caller_(std::move(caller)),
        is_page_(is_page),
        apply_(std::move(apply)),
        answer_(std::move(answer)) {}

  void Apply(Scheduler& scheduler) override {
    const Call call{scheduler, *caller_};
    absl::Status valid = CheckAppToken(call);
    // It may have been revoked while the call waited.
    valid.Update(caller_->CheckValid(absl::InfinitePast()));
    applied_ = valid.ok() ? apply_(call) : valid;
  }
  void Answer(Scheduler& scheduler) override {
    if (applied_.ok()) {
      const Stopwatch watch;
      Keep(answer_(Call{scheduler, *caller_}, *applied_));
      if (is_page_ && !sequel_) entrance_.gate.SettlePage(*caller_, watch.elapsed());
    } else {
      status_ = applied_.status();
    }
  }

  void Send() override {
    if (!sequel_) {
      Fail(status_);
      return;
    }
    entrance_.archive.Post(&caller_->allowance(/*as_node=*/false), std::move(sequel_),
                           [&meters = entrance_.monitor.meters(), reactor = reactor_](
                               const absl::Status& status) { Finish(meters, *reactor, status); });
  }

  void Fail(const absl::Status& status) override {
    Finish(entrance_.monitor.meters(), *reactor_, status);
  }

 private:
  static void Finish(Meters& meters, UnaryReactor& reactor, const absl::Status& status) {
    meters.CountRefusal(status);
    reactor.Finish(ToGrpc(status));
  }

  void Keep(absl::Status status) { status_ = std::move(status); }
  void Keep(Sequel sequel) {
    status_ = sequel.status();
    if (sequel.ok()) sequel_ = *std::move(sequel);
  }

  grpc::ServerUnaryReactor* reactor_;
  Entrance entrance_;
  HistoryRead sequel_;
  std::shared_ptr<Credential> caller_;
  bool is_page_;
  ApplyStep apply_;
  AnswerStep answer_;
  std::invoke_result_t<ApplyStep, Call> applied_;
  absl::Status status_;
};

// The only way from a unary handler to the core, so none can forget to say who may call it.
// gRPC keeps the request and the response alive until the call is finished.
struct UnaryCall {
  Entrance entrance;
  Access access;
  grpc::CallbackServerContext* context;
  const google::protobuf::Message* request;
  size_t cost = 1;  // Against the caller's rate, and in the inbox.

  template <typename ApplyStep, typename AnswerStep>
  grpc::ServerUnaryReactor* Run(ApplyStep apply, AnswerStep answer) const {
    // Large requests weigh more, which bounds the memory that waits in the inbox.
    constexpr size_t kBytesPerWeight = 4096;
    const size_t weight = cost + request->ByteSizeLong() / kBytesPerWeight;
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    absl::StatusOr<std::shared_ptr<Credential>> caller =
        entrance.gate.Admit(*context, access, weight, request);
    if (!caller.ok()) {
      reactor->Finish(ToGrpc(caller.status()));
      return reactor;
    }
    entrance.inbox.Post(access == Access::kNodes ? Lane::kNodes : Lane::kClients,
                        std::make_shared<UnaryTask<ApplyStep, AnswerStep>>(
                            reactor, entrance, *std::move(caller), cost == Gate::kPageCost,
                            std::move(apply), std::move(answer)),
                        weight);
    return reactor;
  }

  // `change`: Call -> absl::Status.
  template <typename Change>
  grpc::ServerUnaryReactor* Mutate(Change change) const {
    return Run(
        [change](Call call) -> absl::StatusOr<bool> {
          RETURN_IF_ERROR(change(call));
          return true;
        },
        [](Call /*call*/, bool /*applied*/) { return absl::OkStatus(); });
  }

  // `read`: Call -> absl::Status.
  template <typename Read>
  grpc::ServerUnaryReactor* Query(Read read) const {
    return Run([](Call /*call*/) -> absl::StatusOr<bool> { return true; },
               [read](Call call, bool /*applied*/) { return read(call); });
  }
};

}  // namespace fairshare
