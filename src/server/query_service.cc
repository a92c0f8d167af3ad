#include "api/queries.h"
#include "fairshare/v1/query_service.grpc.pb.h"
#include "server/services.h"
#include "server/unary.h"

namespace fairshare {
namespace {

using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;

class QueryService final : public v1::QueryService::CallbackService {
 public:
  explicit QueryService(Inbox& inbox) : inbox_(inbox) {}

  Reactor* GetCluster(Context* context, const v1::GetClusterRequest* request,
                      v1::GetClusterResponse* response) override {
    return Ask(context, request, response);
  }
  Reactor* ListQueues(Context* context, const v1::ListQueuesRequest* request,
                      v1::ListQueuesResponse* response) override {
    return UnaryCall{inbox_, Lane::kClients, context, request}.Query([=](Scheduler& scheduler) {
      // One slice is all that a small tree needs to show shares that match its usage.
      if (request->page_token().empty()) scheduler.WorkOnShares();
      return Answer(scheduler.state(), *request, *response);
    });
  }
  Reactor* GetApp(Context* context, const v1::GetAppRequest* request,
                  v1::GetAppResponse* response) override {
    return Ask(context, request, response);
  }
  Reactor* ListApps(Context* context, const v1::ListAppsRequest* request,
                    v1::ListAppsResponse* response) override {
    return Ask(context, request, response);
  }
  Reactor* ListAllocations(Context* context, const v1::ListAllocationsRequest* request,
                           v1::ListAllocationsResponse* response) override {
    return Ask(context, request, response);
  }
  Reactor* ListNodes(Context* context, const v1::ListNodesRequest* request,
                     v1::ListNodesResponse* response) override {
    return Ask(context, request, response);
  }
  Reactor* Audit(Context* context, const v1::AuditRequest* request,
                 v1::AuditResponse* response) override {
    return Ask(context, request, response);
  }

 private:
  template <typename Request, typename Response>
  Reactor* Ask(Context* context, const Request* request, Response* response) {
    return UnaryCall{inbox_, Lane::kClients, context, request}.Query(
        [=](Scheduler& scheduler) { return Answer(scheduler.state(), *request, *response); });
  }

  Inbox& inbox_;
};

}  // namespace

Endpoint MakeQueryService(Inbox& inbox) {
  return {.service = std::make_shared<QueryService>(inbox)};
}

}  // namespace fairshare
