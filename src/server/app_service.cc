#include "absl/time/clock.h"
#include "api/queries.h"
#include "api/specs.h"
#include "api/to_proto.h"
#include "base/text.h"
#include "fairshare/v1/app_service.grpc.pb.h"
#include "scheduler/tree/routing.h"
#include "server/services.h"
#include "server/unary.h"
#include "server/watches.h"

namespace fairshare {
namespace {

using ChangedApp = absl::StatusOr<const App*>;

absl::Status Denied(const Credential& caller, absl::string_view what) {
  return absl::PermissionDeniedError(
      absl::StrCat("user ", Quoted(caller.name()), " may not ", what));
}

// Who an app belongs to comes from the token, unless the token may act for others.
absl::Status SetOwner(Call call, const TokenTable& tokens, AppSettings& app) {
  const Credential& caller = call.caller;
  if (app.user.empty()) app.user = caller.name();
  if (app.user != caller.name() && !caller.ActsForOthers())
    return Denied(caller, "submit as " + Quoted(app.user));
  if (!app.groups.empty())
    return caller.role() == v1::ROLE_ADMIN
               ? absl::OkStatus()
               : Denied(caller, "name groups; they come from the token");
  if (app.user == caller.name()) {
    app.groups.assign(caller.groups().begin(), caller.groups().end());
  } else {
    app.groups = tokens.GroupsOf(app.user, absl::Now());
  }
  return absl::OkStatus();
}

absl::StatusOr<AppId> OwnApp(Call call, uint64_t id) {
  ASSIGN_OR_RETURN(const App* const app, call.state().apps.Require(AppId{id}));
  const std::string& owner = app->facts.settings.user;
  if (owner == call.caller.name() || call.caller.ActsForOthers()) return app->id();
  const std::vector<std::string> groups(call.caller.groups().begin(), call.caller.groups().end());
  if (Administers(call.state().tree.Nearest(app->facts.queue), call.caller.name(), groups))
    return app->id();
  return Denied(call.caller, absl::StrCat("change app ", id, ", which belongs to ", Quoted(owner)));
}

class AppService final : public v1::AppService::CallbackService {
 public:
  explicit AppService(Entrance entrance) : entrance_(entrance), watches_(entrance.inbox) {}

  Pusher& pusher() { return watches_; }

  UnaryReactor* SubmitApp(Context* context, const v1::SubmitAppRequest* request,
                          v1::SubmitAppResponse* response) override {
    return Change(context, request, response, [=, this](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(AppSpec spec, FromProto(*request));
      RETURN_IF_ERROR(SetOwner(call, entrance_.tokens, spec.settings));
      spec.ignores_access_lists = call.caller.role() == v1::ROLE_ADMIN && request->user().empty();
      return call.scheduler.Submit(std::move(spec));
    });
  }

  UnaryReactor* UpdateApp(Context* context, const v1::UpdateAppRequest* request,
                          v1::UpdateAppResponse* response) override {
    return Change(context, request, response, [=](Call call) -> ChangedApp {
      RETURN_IF_ERROR(OwnApp(call, request->app_id()).status());
      ASSIGN_OR_RETURN(AppUpdate update, FromProto(*request));
      update.ignores_access_lists = call.caller.role() == v1::ROLE_ADMIN;
      return call.scheduler.Update(std::move(update));
    });
  }

  UnaryReactor* MoveApp(Context* context, const v1::MoveAppRequest* request,
                        v1::MoveAppResponse* response) override {
    return Change(context, request, response, [=](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
      return call.scheduler.Move(id, request->queue(), call.caller.role() == v1::ROLE_ADMIN);
    });
  }

  UnaryReactor* AttachApp(Context* context, const v1::AttachAppRequest* request,
                          v1::AttachAppResponse* response) override {
    using Attached = std::pair<const App*, uint64_t>;
    return UnaryCall{entrance_, Access::kChangeApps, context, request}.Run(
        [=](Call call) -> absl::StatusOr<Attached> {
          ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
          ASSIGN_OR_RETURN(const App* const app, call.scheduler.Attach(id, request->retry_key()));
          return Attached{app, app->facts.epoch};
        },
        [=](Call call, const Attached& attached) {
          Describe(call.state(), *attached.first, *response->mutable_app());
          // Another attach in the same batch must not hand both callers the newest epoch.
          response->mutable_app()->set_epoch(attached.second);
          return absl::OkStatus();
        });
  }

  UnaryReactor* CloseApp(Context* context, const v1::CloseAppRequest* request,
                         v1::CloseAppResponse* response) override {
    return Change(context, request, response, [=](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
      return call.scheduler.Close(id, request->epoch());
    });
  }

  UnaryReactor* CancelApp(Context* context, const v1::CancelAppRequest* request,
                          v1::CancelAppResponse* response) override {
    return Change(context, request, response, [=](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
      return call.scheduler.Cancel(id);
    });
  }

  UnaryReactor* ReadAppEvents(Context* context, const v1::ReadAppEventsRequest* request,
                              v1::ReadAppEventsResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request}.Query(
        [=](Call call) { return Answer(call.state(), *request, *response); });
  }

  grpc::ServerWriteReactor<v1::WatchAppEventsResponse>* WatchAppEvents(
      Context* context, const v1::WatchAppEventsRequest* request) override {
    return watches_.Open(*request, entrance_.gate.AdmitStream(*context, Access::kQuery));
  }

 private:
  // The reply shows the app after scheduling, so a submit that fits already says so.
  template <typename Response, typename Apply>
  UnaryReactor* Change(Context* context, const google::protobuf::Message* request,
                       Response* response, Apply apply) {
    return UnaryCall{entrance_, Access::kChangeApps, context, request}.Run(
        std::move(apply), [response](Call call, const App* app) {
          Describe(call.state(), *app, *response->mutable_app());
          return absl::OkStatus();
        });
  }

  Entrance entrance_;
  Watches watches_;
};

}  // namespace

Endpoint MakeAppService(Entrance entrance) {
  const auto service = std::make_shared<AppService>(entrance);
  return {.service = service, .pusher = &service->pusher()};
}

}  // namespace fairshare
