
#include "api/queries.h"
#include "api/specs.h"
#include "api/to_proto.h"
#include "base/text.h"
#include "fairshare/v1/app_service.grpc.pb.h"
#include "scheduler/tables/routing.h"
#include "server/events.h"
#include "server/heartbeats.h"
#include "server/log_calls.h"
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
  const store::v1::Person& person = tokens.PersonNamed(app.user);
  if (person.disabled())
    return absl::PermissionDeniedError(absl::StrCat("user ", Quoted(app.user), " is disabled"));
  if (!app.groups.empty() && caller.role() != v1::ROLE_ADMIN)
    return Denied(caller, "name groups; an admin sets them");
  if (app.groups.empty() && app.user == caller.name()) app.groups = tokens.GroupsOf(caller);
  if (app.groups.empty()) app.groups.assign(person.groups().begin(), person.groups().end());
  return absl::OkStatus();
}

// The gate has let the token of an app in for that app alone.
bool IsOwner(const Credential& caller, const App& app) {
  return app.facts.settings.user == caller.name() || caller.ActsForOthers() || caller.app();
}

absl::Status CheckMayAdopt(const Credential& caller, const std::vector<RequestSpec>& requests) {
  const bool adopts = std::ranges::any_of(
      requests, [](const RequestSpec& request) { return !request.running_on.empty(); });
  return adopts && !caller.ActsForOthers()
             ? Denied(caller, "say that work already runs; a service or an admin may")
             : absl::OkStatus();
}

std::string ActorOf(const Credential& caller) {
  return caller.app() ? absl::StrCat("app ", caller.app()->id) : caller.name();
}

ChangedApp SubmitAs(Call call, const TokenTable& tokens, const v1::SubmitAppRequest& request) {
  ASSIGN_OR_RETURN(AppSpec spec, FromProto(request));
  RETURN_IF_ERROR(SetOwner(call, tokens, spec.settings));
  RETURN_IF_ERROR(CheckMayAdopt(call.caller, spec.requests));
  spec.ignores_access_lists = call.caller.role() == v1::ROLE_ADMIN && request.user().empty();
  spec.settings.from_admin = spec.ignores_access_lists;
  spec.rationed = call.caller.role() != v1::ROLE_ADMIN;
  return call.scheduler.Submit(std::move(spec));
}

v1::Event RejectionOf(const v1::SubmitAppRequest& request, const absl::Status& refusal) {
  v1::Event event =
      RefusalEvent(v1::EVENT_TYPE_APP_REJECTED,
                   absl::StrCat("app ", Quoted(request.name()), " was rejected"), refusal);
  if (CheckName("", request.name()).ok()) event.set_app(request.name());
  return event;
}

// Frameworks and portals change their apps all the time, and that is no news.
bool ActsAsAdministrator(const Credential& caller, const App& app) {
  return !caller.app() && caller.role() != v1::ROLE_SERVICE &&
         caller.name() != app.facts.settings.user;
}

class AppService final : public v1::AppService::CallbackService {
 public:
  AppService(Entrance entrance, Heartbeats& heartbeats)
      : entrance_(entrance), heartbeats_(heartbeats), watches_(entrance.inbox) {}

  Pusher& pusher() { return watches_; }

  UnaryReactor* SubmitApp(Context* context, const v1::SubmitAppRequest* request,
                          v1::SubmitAppResponse* response) override {
    return Change(context, request, response, [=, this](Call call) -> ChangedApp {
      ChangedApp app = SubmitAs(call, entrance_.tokens, *request);
      if (!app.ok())
        entrance_.monitor.Note(RejectionOf(*request, app.status()), call.caller.name());
      return app;
    });
  }

  UnaryReactor* UpdateApp(Context* context, const v1::UpdateAppRequest* request,
                          v1::UpdateAppResponse* response) override {
    return Change(context, request, response, [=, this](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
      ASSIGN_OR_RETURN(AppUpdate update, FromProto(*request));
      RETURN_IF_ERROR(CheckMayAdopt(call.caller, update.requests));
      update.by_admin = AdministersQueueOf(call, *call.view().apps.Find(id));
      update.ignores_access_lists = call.caller.role() == v1::ROLE_ADMIN;
      update.rationed = !update.ignores_access_lists;
      const bool sets_standing = update.priority || update.weight;
      ASSIGN_OR_RETURN(const App* const app, call.scheduler.Update(std::move(update)));
      const AppSettings& now = app->facts.settings;
      if (request->has_held()) {
        Note(call, *app, v1::EVENT_TYPE_APP_UPDATED,
             request->held() ? "was put on hold" : "was released");
      } else if (!request->resources().empty()) {
        Note(call, *app, v1::EVENT_TYPE_APP_UPDATED, "was given other resources");
      } else if (sets_standing) {
        Note(call, *app, v1::EVENT_TYPE_APP_UPDATED,
             absl::StrCat("was given priority ", now.priority, " and weight ", now.weight));
      } else if (ActsAsAdministrator(call.caller, *app)) {
        Note(call, *app, v1::EVENT_TYPE_APP_UPDATED, "had its requests changed");
      }
      return app;
    });
  }

  UnaryReactor* MoveApp(Context* context, const v1::MoveAppRequest* request,
                        v1::MoveAppResponse* response) override {
    return Change(context, request, response, [=, this](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
      const std::string from = call.view().apps.Find(id)->facts.queue;
      ASSIGN_OR_RETURN(
          const App* const app,
          call.scheduler.Move(id, request->queue(), call.caller.role() == v1::ROLE_ADMIN));
      if (app->facts.queue != from)
        Note(call, *app, v1::EVENT_TYPE_APP_MOVED,
             absl::StrCat("was moved from ", from, " to ", app->facts.queue));
      return app;
    });
  }

  UnaryReactor* AttachApp(Context* context, const v1::AttachAppRequest* request,
                          v1::AttachAppResponse* response) override {
    using Attached = std::pair<const App*, uint64_t>;
    return UnaryCall{entrance_, Access::kChangeApps, context, request}.Run(
        [=, this](Call call) -> absl::StatusOr<Attached> {
          ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
          ASSIGN_OR_RETURN(const App* const app, call.scheduler.Attach(id, request->retry_key()));
          if (ActsAsAdministrator(call.caller, *app))
            Note(call, *app, v1::EVENT_TYPE_APP_UPDATED, "was taken over");
          return Attached{app, app->facts.epoch};
        },
        [=](Call call, const Attached& attached) {
          Describe(call.view(), *attached.first, *response->mutable_app());
          // Another attach in the same batch must not hand both callers the newest epoch.
          response->mutable_app()->set_epoch(attached.second);
          return absl::OkStatus();
        });
  }

  UnaryReactor* CloseApp(Context* context, const v1::CloseAppRequest* request,
                         v1::CloseAppResponse* response) override {
    return Change(context, request, response, [=, this](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
      ASSIGN_OR_RETURN(const App* const app, call.scheduler.Close(id, request->epoch()));
      if (ActsAsAdministrator(call.caller, *app))
        Note(call, *app, v1::EVENT_TYPE_APP_UPDATED, "was closed");
      return app;
    });
  }

  UnaryReactor* CancelApp(Context* context, const v1::CancelAppRequest* request,
                          v1::CancelAppResponse* response) override {
    return Change(context, request, response, [=, this](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
      const bool was_live = call.view().apps.Find(id)->live();
      ASSIGN_OR_RETURN(const App* const app, call.scheduler.Cancel(id, ActorOf(call.caller)));
      if (was_live) Note(call, *app, v1::EVENT_TYPE_APP_CANCELLED, "was cancelled");
      return app;
    });
  }

  UnaryReactor* CancelIndexes(Context* context, const v1::CancelIndexesRequest* request,
                              v1::CancelIndexesResponse* response) override {
    return Change(context, request, response, [=, this](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
      ASSIGN_OR_RETURN(const App* const app,
                       call.scheduler.Cancel(id, request->request(),
                                             {request->indexes().begin(), request->indexes().end()},
                                             ActorOf(call.caller)));
      Note(call, *app, v1::EVENT_TYPE_APP_UPDATED,
           absl::StrCat("had ", request->indexes_size(), " of its indexes cancelled"));
      return app;
    });
  }

  UnaryReactor* RequeueApp(Context* context, const v1::RequeueAppRequest* request,
                           v1::RequeueAppResponse* response) override {
    return Change(context, request, response, [=, this](Call call) -> ChangedApp {
      ASSIGN_OR_RETURN(const AppId id, OwnApp(call, request->app_id()));
      ASSIGN_OR_RETURN(
          const App* const app,
          call.scheduler.Requeue(id, {request->indexes().begin(), request->indexes().end()}));
      Note(call, *app, v1::EVENT_TYPE_APP_UPDATED, "was put back in line");
      return app;
    });
  }

  UnaryReactor* ReadLogs(Context* context, const v1::ReadLogsRequest* request,
                         v1::ReadLogsResponse* response) override {
    return StartReadingLogs(entrance_, heartbeats_, *context, *request, *response);
  }

  UnaryReactor* ReadAppEvents(Context* context, const v1::ReadAppEventsRequest* request,
                              v1::ReadAppEventsResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request}.Query(
        [=](Call call) { return Begin(call.view(), *request, {}, *response); });
  }

  grpc::ServerWriteReactor<v1::WatchAppEventsResponse>* WatchAppEvents(
      Context* context, const v1::WatchAppEventsRequest* request) override {
    return watches_.Open(*request, entrance_.gate.AdmitStream(*context, Access::kQuery, request));
  }

 private:
  bool AdministersQueueOf(Call call, const App& app) const {
    return call.caller.role() == v1::ROLE_ADMIN ||
           (!call.caller.is_vouched_for() &&
            Administers(call.view().tree.Nearest(app.facts.queue), call.caller.name(),
                        entrance_.tokens.GroupsOf(call.caller)));
  }

  absl::StatusOr<AppId> OwnApp(Call call, uint64_t id) const {
    ASSIGN_OR_RETURN(const App* const app, call.view().apps.Require(AppId{id}));
    const std::string& owner = app->facts.settings.user;
    if (IsOwner(call.caller, *app) || AdministersQueueOf(call, *app)) return app->id();
    return Denied(call.caller,
                  absl::StrCat("change app ", id, ", which belongs to ", Quoted(owner)));
  }

  void Note(Call call, const App& app, v1::EventType type, absl::string_view rest) {
    entrance_.monitor.Note(EventOf(app, type, rest), ActorOf(call.caller));
  }

  // The reply shows the app after scheduling, so a submit that fits already says so.
  template <typename Response, typename Apply>
  UnaryReactor* Change(Context* context, const google::protobuf::Message* request,
                       Response* response, Apply apply) {
    return UnaryCall{entrance_, Access::kChangeApps, context, request}.Run(
        std::move(apply), [response](Call call, const App* app) {
          Describe(call.view(), *app, *response->mutable_app());
          return absl::OkStatus();
        });
  }

  Entrance entrance_;
  Heartbeats& heartbeats_;
  Watches watches_;
};

}  // namespace

Endpoint MakeAppService(Entrance entrance, Heartbeats& heartbeats) {
  const auto service = std::make_shared<AppService>(entrance, heartbeats);
  return {.service = service, .pusher = &service->pusher()};
}

}  // namespace fairshare
