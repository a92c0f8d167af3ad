#include "api/queries.h"
#include "fairshare/v1/query_service.grpc.pb.h"
#include "server/services.h"
#include "server/unary.h"
#include "server/viewer.h"

namespace fairshare {
namespace {

constexpr size_t kPageCost = Gate::kPageCost;
constexpr size_t kAuditCost = 256;

class QueryService final : public v1::QueryService::CallbackService {
 public:
  explicit QueryService(Entrance entrance) : entrance_(entrance) {}

  UnaryReactor* GetCluster(Context* context, const v1::GetClusterRequest* request,
                           v1::GetClusterResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request}.Query([=](Call call) {
      response->set_caller(ViewerOf(call.caller).user);
      return Answer(call.view(), *request, *response);
    });
  }
  UnaryReactor* ListQueues(Context* context, const v1::ListQueuesRequest* request,
                           v1::ListQueuesResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request, kPageCost}.Query([=](Call call) {
      // One slice is all that a small tree needs to show shares that match its usage.
      if (request->page_token().empty()) call.scheduler.WorkOnShares();
      return Answer(call.view(), *request, *response);
    });
  }
  UnaryReactor* GetApp(Context* context, const v1::GetAppRequest* request,
                       v1::GetAppResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request}.Query(
        [=](Call call) { return Begin(call.view(), *request, ViewerOf(call.caller), *response); });
  }
  UnaryReactor* ListApps(Context* context, const v1::ListAppsRequest* request,
                         v1::ListAppsResponse* response) override {
    return Ask(context, request, response);
  }
  UnaryReactor* ListAllocations(Context* context, const v1::ListAllocationsRequest* request,
                                v1::ListAllocationsResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request, kPageCost}.Query(
        [=](Call call) { return Begin(call.view(), *request, ViewerOf(call.caller), *response); });
  }

  UnaryReactor* ListBookings(Context* context, const v1::ListBookingsRequest* request,
                             v1::ListBookingsResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request, kPageCost}.Query(
        [=](Call call) { return Answer(call.view(), *request, *response); });
  }

  UnaryReactor* GetCaller(Context* context, const v1::GetCallerRequest* request,
                          v1::GetCallerResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request, kPageCost}.Query(
        [=, this](Call call) {
          DescribeCaller(call.scheduler, entrance_.tokens, call.caller, *response);
          return absl::OkStatus();
        });
  }
  UnaryReactor* ListNodes(Context* context, const v1::ListNodesRequest* request,
                          v1::ListNodesResponse* response) override {
    return Ask(context, request, response);
  }
  UnaryReactor* ListUsers(Context* context, const v1::ListUsersRequest* request,
                          v1::ListUsersResponse* response) override {
    return Ask(context, request, response);
  }
  UnaryReactor* ListUnmetDemand(Context* context, const v1::ListUnmetDemandRequest* request,
                                v1::ListUnmetDemandResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request, kPageCost}.Query(
        [=, this](Call call) { return Answer(call.view(), *request, demand_counts_, *response); });
  }
  UnaryReactor* ExplainApp(Context* context, const v1::ExplainAppRequest* request,
                           v1::ExplainAppResponse* response) override {
    return UnaryCall{entrance_, Access::kQuery, context, request, kPageCost}.Query([=](Call call) {
      call.scheduler.WorkOnShares();
      return Begin(call.view(), *request, ViewerOf(call.caller), *response);
    });
  }

  UnaryReactor* Audit(Context* context, const v1::AuditRequest* request,
                      v1::AuditResponse* response) override {
    return UnaryCall{entrance_, Access::kAudit, context, request, kAuditCost}.Query(
        [=](Call call) { return Answer(call.view(), *request, *response); });
  }

 private:
  template <typename Request, typename Response>
  UnaryReactor* Ask(Context* context, const Request* request, Response* response) {
    const bool is_list = requires { request->page_token(); };
    return UnaryCall{entrance_, Access::kQuery, context, request, is_list ? kPageCost : 1}.Query(
        [=](Call call) { return Answer(call.view(), *request, *response); });
  }

  Entrance entrance_;
  DemandCounts demand_counts_;  // Only the loop touches it.
};

}  // namespace

Endpoint MakeQueryService(Entrance entrance) {
  return {.service = std::make_shared<QueryService>(entrance)};
}

}  // namespace fairshare
