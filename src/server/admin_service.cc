#include <spdlog/spdlog.h>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "api/specs.h"
#include "api/to_proto.h"
#include "base/duration.h"
#include "base/text.h"
#include "fairshare/v1/admin_service.grpc.pb.h"
#include "server/engine.h"
#include "server/events.h"
#include "server/stall_watch.h"
#include "server/unary.h"

namespace fairshare {
namespace {

// Backup and the calls about the queue file may block, so they run on threads of gRPC's own.
using NodeMethods =
    v1::AdminService::WithCallbackMethod_DrainNode<v1::AdminService::WithCallbackMethod_UndrainNode<
        v1::AdminService::WithCallbackMethod_RemoveNode<
            v1::AdminService::WithCallbackMethod_AddBooking<
                v1::AdminService::WithCallbackMethod_RemoveBooking<v1::AdminService::Service>>>>>;
using AdminServiceBase = v1::AdminService::WithCallbackMethod_CreateToken<
    v1::AdminService::WithCallbackMethod_ListTokens<
        v1::AdminService::WithCallbackMethod_RevokeToken<
            v1::AdminService::WithCallbackMethod_UpdateUser<NodeMethods>>>>;

absl::Status SendEntry(const StoreEntry& entry, grpc::ServerWriter<v1::BackupResponse>& writer) {
  for (size_t sent = 0; sent < entry.value.size(); sent += limits::kPageBytes) {
    v1::BackupResponse piece;
    piece.set_format_version(kStoreFormatVersion);
    piece.set_key(entry.key);
    piece.set_value(entry.value.substr(sent, limits::kPageBytes));
    if (!writer.Write(piece)) return absl::CancelledError();
  }
  return absl::OkStatus();
}

template <typename Response>
auto ShowNode(const char* done, Response* response) {
  return [=](Call call, const Node* node) {
    spdlog::info("{} {} node {}", call.caller.name(), done, node->facts.spec.name);
    Describe(call.view(), *node, *response->mutable_node());
    return absl::OkStatus();
  };
}

v1::Event EventOfToken(const v1::Token& token, v1::EventType type, const char* done) {
  v1::Event event = PlainEvent(type, absl::StrCat("the ", RoleName(token.role()), " token ",
                                                  token.id(), " of ", token.name(), " was ", done));
  event.set_user(token.name());
  return event;
}

class AdminService final : public AdminServiceBase {
 public:
  AdminService(Entrance entrance, Engine& engine) : entrance_(entrance), engine_(engine) {}

  UnaryReactor* CreateToken(Context* context, const v1::CreateTokenRequest* request,
                            v1::CreateTokenResponse* response) override {
    return UnaryCall{entrance_, Access::kAdmin, context, request}.Mutate([=, this](Call call) {
      ASSIGN_OR_RETURN(*response, entrance_.tokens.Create(*request, absl::Now()));
      if (!request->groups().empty())
        call.scheduler.SetGroups(request->name(),
                                 {request->groups().begin(), request->groups().end()});
      spdlog::info("{} created the {} token {} for {}", call.caller.name(),
                   RoleName(request->role()), response->token().id(), request->name());
      Note(call, EventOfToken(response->token(), v1::EVENT_TYPE_TOKEN_CREATED, "created"));
      return absl::OkStatus();
    });
  }

  UnaryReactor* ListTokens(Context* context, const v1::ListTokensRequest* request,
                           v1::ListTokensResponse* response) override {
    return UnaryCall{entrance_, Access::kAdmin, context, request}.Query(
        [=, this](Call /*call*/) { return entrance_.tokens.List(*request, *response); });
  }

  UnaryReactor* RevokeToken(Context* context, const v1::RevokeTokenRequest* request,
                            v1::RevokeTokenResponse* response) override {
    return UnaryCall{entrance_, Access::kAdmin, context, request}.Mutate([=, this](Call call) {
      ASSIGN_OR_RETURN(*response->mutable_token(),
                       entrance_.tokens.Revoke(request->token(), absl::Now()));
      spdlog::info("{} revoked the token {} of {}", call.caller.name(), response->token().id(),
                   response->token().name());
      Note(call, EventOfToken(response->token(), v1::EVENT_TYPE_TOKEN_REVOKED, "revoked"));
      return absl::OkStatus();
    });
  }

  UnaryReactor* UpdateUser(Context* context, const v1::UpdateUserRequest* request,
                           v1::UpdateUserResponse* response) override {
    return UnaryCall{entrance_, Access::kAdmin, context, request}.Mutate(
        [=, this](Call call) { return ChangePerson(call, *request, *response); });
  }

  UnaryReactor* DrainNode(Context* context, const v1::DrainNodeRequest* request,
                          v1::DrainNodeResponse* response) override {
    const auto drain = [=, this](Call call) -> absl::StatusOr<const Node*> {
      Drain drain{.reason = request->reason()};
      std::string told = "was told to drain";
      if (request->has_deadline_seconds()) {
        const absl::StatusOr<absl::Duration> wait =
            DurationFromSeconds(request->deadline_seconds());
        if (!wait.ok()) return Within("deadline_seconds", wait.status());
        drain.deadline = call.view().now + *wait;
        told += " within " + DurationText(*wait);
      }
      ASSIGN_OR_RETURN(const Node* const node,
                       call.scheduler.Drain(request->node(), std::move(drain)));
      if (!request->reason().empty()) told += ": " + request->reason();
      Note(call, EventOfNode(request->node(), v1::EVENT_TYPE_NODE_DRAINING, told));
      return node;
    };
    return UnaryCall{entrance_, Access::kAdmin, context, request}.Run(
        drain, ShowNode("drained", response));
  }

  UnaryReactor* UndrainNode(Context* context, const v1::UndrainNodeRequest* request,
                            v1::UndrainNodeResponse* response) override {
    return UnaryCall{entrance_, Access::kAdmin, context, request}.Run(
        [=, this](Call call) -> absl::StatusOr<const Node*> {
          ASSIGN_OR_RETURN(const Node* const node, call.scheduler.Undrain(request->node()));
          Note(call, EventOfNode(request->node(), v1::EVENT_TYPE_NODE_UNDRAINED, "was undrained"));
          return node;
        },
        ShowNode("undrained", response));
  }

  UnaryReactor* RemoveNode(Context* context, const v1::RemoveNodeRequest* request,
                           v1::RemoveNodeResponse* /*response*/) override {
    return UnaryCall{entrance_, Access::kAdmin, context, request}.Mutate([=, this](Call call) {
      RETURN_IF_ERROR(call.scheduler.Remove(request->node(), request->force()));
      Note(call, EventOfNode(request->node(), v1::EVENT_TYPE_NODE_REMOVED, "was removed"));
      spdlog::info("{} removed node {}", call.caller.name(), request->node());
      return absl::OkStatus();
    });
  }

  UnaryReactor* AddBooking(Context* context, const v1::AddBookingRequest* request,
                           v1::AddBookingResponse* response) override {
    return UnaryCall{entrance_, Access::kAdmin, context, request}.Mutate([=, this](Call call) {
      ASSIGN_OR_RETURN(Booking wanted, FromProto(request->booking()));
      ASSIGN_OR_RETURN(const Booking* const booking, call.scheduler.Book(std::move(wanted)));
      Describe(call.view(), *booking, *response->mutable_booking());
      Note(call, PlainEvent(v1::EVENT_TYPE_BOOKING_CHANGED,
                            absl::StrCat("booking ", booking->name, " keeps ",
                                         Counted(response->booking().nodes(), "node"), " for ",
                                         booking->queue.empty() ? "maintenance" : booking->queue,
                                         ", for ", DurationText(booking->until - booking->from))));
      return absl::OkStatus();
    });
  }

  UnaryReactor* RemoveBooking(Context* context, const v1::RemoveBookingRequest* request,
                              v1::RemoveBookingResponse* /*response*/) override {
    return UnaryCall{entrance_, Access::kAdmin, context, request}.Mutate([=, this](Call call) {
      RETURN_IF_ERROR(call.scheduler.Unbook(request->name()));
      Note(call, PlainEvent(v1::EVENT_TYPE_BOOKING_CHANGED,
                            absl::StrCat("booking ", request->name(), " was removed")));
      return absl::OkStatus();
    });
  }

  grpc::Status ReloadConfig(grpc::ServerContext* context, const v1::ReloadConfigRequest* request,
                            v1::ReloadConfigResponse* response) override {
    const auto caller = entrance_.gate.Admit(*context, Access::kAdmin, 1);
    return ToGrpc(caller.ok() ? engine_.queue_file().Reload((*caller)->name(), *request, *response)
                              : caller.status());
  }

  grpc::Status GetConfig(grpc::ServerContext* context, const v1::GetConfigRequest* /*request*/,
                         v1::GetConfigResponse* response) override {
    const auto caller = entrance_.gate.Admit(*context, Access::kAdmin, 1);
    if (!caller.ok()) return ToGrpc(caller.status());
    response->set_file(engine_.queue_file().text());
    return ToGrpc(engine_.CheckLeads());
  }

  grpc::Status Backup(grpc::ServerContext* context, const v1::BackupRequest* /*request*/,
                      grpc::ServerWriter<v1::BackupResponse>* writer) override {
    const absl::StatusOr<StreamPass> pass = entrance_.gate.AdmitStream(*context, Access::kAdmin);
    if (!pass.ok()) return ToGrpc(pass.status());
    spdlog::info("{} is taking a backup", pass->caller->name());
    entrance_.monitor.NoteAndWait(
        entrance_.inbox, {PlainEvent(v1::EVENT_TYPE_BACKUP_STARTED, "a backup was started")},
        pass->caller->name());
    StallWatch watch(*context);
    const auto send = [&](const StoreEntry& entry) {
      watch.NoteProgress();
      RETURN_IF_ERROR(pass->caller->CheckValid(absl::Now()));
      return SendEntry(entry, *writer);
    };
    return ToGrpc(engine_.WithJournal([&](Journal& journal) { return journal.Copy(send); }));
  }

 private:
  absl::Status ChangePerson(Call call, const v1::UpdateUserRequest& request,
                            v1::UpdateUserResponse& response) {
    const std::string& user = request.user();
    TokenTable& tokens = entrance_.tokens;
    RETURN_IF_ERROR(CheckName("the user name", user));
    // A typo must not look like success.
    if (!request.has_groups() && !tokens.Knows(user) && call.view().apps.Of(user).empty())
      return NotFound("there is no user ", Quoted(user), "; see `fairshare token list`");
    if (request.disabled() && user == call.caller.name())
      return WrongState("you cannot disable yourself");
    const auto note = [&](const std::string& what) {
      v1::Event event =
          PlainEvent(v1::EVENT_TYPE_USER_CHANGED, absl::StrCat("user ", user, " ", what));
      event.set_user(user);
      spdlog::info("{}, by {}", event.text(), call.caller.name());
      Note(call, std::move(event));
    };
    if (const auto& groups = request.groups().names(); request.has_groups()) {
      RETURN_IF_ERROR(tokens.SetGroups(user, groups));
      call.scheduler.SetGroups(user, {groups.begin(), groups.end()});
      note(groups.empty() ? "was given no groups"
                          : "was given the groups " + absl::StrJoin(groups, ", "));
    }
    if (request.has_disabled()) {
      response.set_revoked_tokens(tokens.SetDisabled(user, request.disabled(), absl::Now()));
      if (request.disabled())
        response.set_cancelled_apps(call.scheduler.ShutOut(user, request.stop_running()));
      note(request.disabled() ? "was disabled" : "was enabled");
    }
    *response.mutable_groups() = tokens.PersonNamed(user).groups();
    response.set_disabled(tokens.PersonNamed(user).disabled());
    return absl::OkStatus();
  }

  void Note(Call call, v1::Event event) {
    entrance_.monitor.Note(std::move(event), call.caller.name());
  }

  Entrance entrance_;
  Engine& engine_;
};

}  // namespace

Endpoint MakeAdminService(Entrance entrance, Engine& engine) {
  return {.service = std::make_shared<AdminService>(entrance, engine)};
}

}  // namespace fairshare
