#include "api/queries.h"
#include "api/specs.h"
#include "api/to_proto.h"
#include "fairshare/v1/app_service.grpc.pb.h"
#include "server/services.h"
#include "server/unary.h"
#include "server/watches.h"

namespace fairshare {
namespace {

using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;
using ChangedApp = absl::StatusOr<const App*>;

class AppService final : public v1::AppService::CallbackService {
 public:
  explicit AppService(Inbox& inbox) : inbox_(inbox), watches_(inbox) {}

  Pusher& pusher() { return watches_; }

  Reactor* SubmitApp(Context* context, const v1::SubmitAppRequest* request,
                     v1::SubmitAppResponse* response) override {
    return Change(context, request, response, [=](Scheduler& scheduler) -> ChangedApp {
      ASSIGN_OR_RETURN(AppSpec spec, FromProto(*request));
      return scheduler.Submit(std::move(spec));
    });
  }

  Reactor* UpdateApp(Context* context, const v1::UpdateAppRequest* request,
                     v1::UpdateAppResponse* response) override {
    return Change(context, request, response, [=](Scheduler& scheduler) -> ChangedApp {
      ASSIGN_OR_RETURN(AppUpdate update, FromProto(*request));
      return scheduler.Update(std::move(update));
    });
  }

  Reactor* AttachApp(Context* context, const v1::AttachAppRequest* request,
                     v1::AttachAppResponse* response) override {
    using Attached = std::pair<const App*, uint64_t>;
    return UnaryCall{inbox_, Lane::kClients, context, request}.Run(
        [=](Scheduler& scheduler) -> absl::StatusOr<Attached> {
          ASSIGN_OR_RETURN(const App* const app,
                           scheduler.Attach(AppId{request->app_id()}, request->retry_key()));
          return Attached{app, app->facts.epoch};
        },
        [=](Scheduler& scheduler, const Attached& attached) {
          Describe(scheduler.state(), *attached.first, *response->mutable_app());
          // Another attach in the same batch must not hand both callers the newest epoch.
          response->mutable_app()->set_epoch(attached.second);
          return absl::OkStatus();
        });
  }

  Reactor* CloseApp(Context* context, const v1::CloseAppRequest* request,
                    v1::CloseAppResponse* response) override {
    return Change(context, request, response, [=](Scheduler& scheduler) {
      return scheduler.Close(AppId{request->app_id()}, request->epoch());
    });
  }

  Reactor* CancelApp(Context* context, const v1::CancelAppRequest* request,
                     v1::CancelAppResponse* response) override {
    return Change(context, request, response,
                  [=](Scheduler& scheduler) { return scheduler.Cancel(AppId{request->app_id()}); });
  }

  Reactor* ReadAppEvents(Context* context, const v1::ReadAppEventsRequest* request,
                         v1::ReadAppEventsResponse* response) override {
    return UnaryCall{inbox_, Lane::kClients, context, request}.Query(
        [=](Scheduler& scheduler) { return Answer(scheduler.state(), *request, *response); });
  }

  grpc::ServerWriteReactor<v1::WatchAppEventsResponse>* WatchAppEvents(
      Context* /*context*/, const v1::WatchAppEventsRequest* request) override {
    return watches_.Open(*request);
  }

 private:
  // The reply shows the app after scheduling, so a submit that fits already says so.
  template <typename Response, typename Apply>
  Reactor* Change(Context* context, const google::protobuf::Message* request, Response* response,
                  Apply apply) {
    return UnaryCall{inbox_, Lane::kClients, context, request}.Run(
        std::move(apply), [response](Scheduler& scheduler, const App* app) {
          Describe(scheduler.state(), *app, *response->mutable_app());
          return absl::OkStatus();
        });
  }

  Inbox& inbox_;
  Watches watches_;
};

}  // namespace

Endpoint MakeAppService(Inbox& inbox) {
  const auto service = std::make_shared<AppService>(inbox);
  return {.service = service, .pusher = &service->pusher()};
}

}  // namespace fairshare
