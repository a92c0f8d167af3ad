#include "server/gate.h"

#include <grpcpp/server_context.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/steady_clock.h"
#include "base/text.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

// One token may speak for a whole cluster.
constexpr double kNodeRateFactor = 50;

bool Allows(v1::Role role, Access access) {
  switch (access) {
    case Access::kAnyRole:
      return true;
    case Access::kQuery:
      return role != v1::ROLE_NODE;
    case Access::kChangeApps:
      return role == v1::ROLE_USER || role == v1::ROLE_SERVICE;
    case Access::kAudit:
      return role == v1::ROLE_READ_ONLY;
    case Access::kNodes:
      return role == v1::ROLE_NODE;
    case Access::kAdmin:
      break;
  }
  return false;
}

// A move would need the rights of the app's user.
bool IsAbout(uint64_t app, const google::protobuf::Message* request) {
  if (request == nullptr || request->GetDescriptor() == v1::MoveAppRequest::descriptor())
    return false;
  if (request->GetDescriptor() == v1::GetClusterRequest::descriptor()) return true;
  const google::protobuf::FieldDescriptor* const field =
      request->GetDescriptor()->FindFieldByName("app_id");
  return field != nullptr && request->GetReflection()->GetUInt64(*request, field) == app;
}

absl::StatusOr<absl::string_view> SecretOf(absl::string_view authorization) {
  constexpr absl::string_view kScheme = "Bearer ";
  if (absl::StartsWithIgnoreCase(authorization, kScheme))
    return absl::StripAsciiWhitespace(authorization.substr(kScheme.size()));
  return absl::UnauthenticatedError(
      "the call has no token; send one as \"authorization: Bearer TOKEN\"");
}

absl::Status Charge(CallBudget& allowance, size_t cost, double rate) {
  // Setting the wall clock back must not put everybody in debt.
  if (allowance.calls.Take(static_cast<double>(cost), rate, SteadyNow())) return absl::OkStatus();
  return TooBusy("the caller is over the limit of ", rate, " calls a second");
}

absl::StatusOr<StreamPass> TakeSlot(const std::shared_ptr<Credential>& caller,
                                    CallBudget& allowance, int64_t limit, double rate) {
  const bool over = ++allowance.open_streams > limit;
  // The deleter's copy of `caller` keeps the allowance alive.
  StreamPass pass{caller,
                  {nullptr, [caller, &allowance](void* /*nothing*/) { --allowance.open_streams; }},
                  &allowance,
                  rate};
  if (over) return Exhausted("the caller has the limit of ", limit, " streams open");
  return pass;
}

}  // namespace

void Gate::StandAside(const absl::Status& answer) {
  const std::lock_guard lock(answer_mutex_);
  answer_ = answer;
  stands_aside_ = !answer.ok();
}

absl::Status Gate::Standing() const {
  if (!stands_aside_) return absl::OkStatus();
  const std::lock_guard lock(answer_mutex_);
  return answer_;
}

absl::StatusOr<std::shared_ptr<Credential>> Gate::Admit(
    const grpc::ServerContextBase& context, Access access, size_t cost,
    const google::protobuf::Message* request) const {
  RETURN_IF_ERROR(Standing());
  const auto header = context.client_metadata().find("authorization");
  const grpc::string_ref value = header == context.client_metadata().end() ? "" : header->second;
  return Admit(absl::string_view(value.data(), value.size()), access, cost, request);
}

absl::StatusOr<std::shared_ptr<Credential>> Gate::Admit(
    absl::string_view authorization, Access access, size_t cost,
    const google::protobuf::Message* request) const {
  absl::StatusOr<std::shared_ptr<Credential>> caller = Check(authorization, access, cost, request);
  if (absl::IsUnauthenticated(caller.status()) && !authorization.empty())
    RETURN_IF_ERROR(Standing());
  meters_.CountRefusal(caller.status());
  return caller;
}

absl::StatusOr<std::shared_ptr<Credential>> Gate::Check(
    absl::string_view authorization, Access access, size_t cost,
    const google::protobuf::Message* request) const {
  ASSIGN_OR_RETURN(const absl::string_view secret, SecretOf(authorization));
  ASSIGN_OR_RETURN(std::shared_ptr<Credential> caller, tokens_.Authenticate(secret, absl::Now()));
  if (caller->app()) {
    const bool for_apps = access == Access::kQuery || access == Access::kChangeApps;
    if (access != Access::kAnyRole && !(for_apps && IsAbout(caller->app()->id, request)))
      return absl::PermissionDeniedError(absl::StrCat("this token is only for calls about app ",
                                                      caller->app()->id, ", by its id"));
  } else if (caller->role() != v1::ROLE_ADMIN && !Allows(caller->role(), access)) {
    return absl::PermissionDeniedError(absl::StrCat("the token ", Quoted(caller->name()),
                                                    " has the role ", RoleName(caller->role()),
                                                    ", which may not make this call"));
  }
  const bool as_node = access == Access::kNodes;
  RETURN_IF_ERROR(Charge(caller->allowance(as_node), cost,
                         calls_per_second_ * (as_node ? kNodeRateFactor : 1)));
  return caller;
}

absl::StatusOr<StreamPass> Gate::AdmitStream(const grpc::ServerContextBase& context, Access access,
                                             const google::protobuf::Message* request) const {
  ASSIGN_OR_RETURN(const std::shared_ptr<Credential> caller, Admit(context, access, 1, request));
  const bool as_node = access == Access::kNodes;
  return TakeSlot(caller, caller->allowance(as_node),
                  as_node ? limits::kOpenNodeStreams : limits::kOpenStreams,
                  calls_per_second_ * (as_node ? kNodeRateFactor : 1));
}

void Gate::SettlePage(Credential& caller, absl::Duration work) const {
  const int64_t cost = std::clamp<int64_t>(kPageCost * work / absl::Milliseconds(1), 1, kPageCost);
  caller.allowance(/*as_node=*/false)
      .calls.GiveBack(static_cast<double>(kPageCost - cost), calls_per_second_);
}

absl::Status StreamPass::Charge(size_t cost) const {
  return fairshare::Charge(*allowance, cost, rate);
}

absl::StatusOr<StreamPass> Gate::AdmitStranger() {
  RETURN_IF_ERROR(Charge(strangers_, 1, calls_per_second_));
  return TakeSlot(nullptr, strangers_, limits::kOpenStreams, calls_per_second_);
}

}  // namespace fairshare
