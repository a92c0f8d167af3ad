#include <semaphore>

#include "absl/cleanup/cleanup.h"
#include "api/grpc_status.h"
#include "base/duration.h"
#include "fairshare/v1/usage_service.grpc.pb.h"
#include "server/answers.h"
#include "server/services.h"
#include "server/stall_watch.h"
#include "store/history/lookups.h"
#include "store/history/usage_report.h"

namespace fairshare {

namespace {

// Its calls may take long, so they run on threads of gRPC's own: two at a time, and one for each
// token.
class UsageService final : public v1::UsageService::Service {
 public:
  explicit UsageService(Entrance entrance) : entrance_(entrance) {}

  grpc::Status ReadUsage(grpc::ServerContext* context, const v1::ReadUsageRequest* request,
                         grpc::ServerWriter<v1::ReadUsageResponse>* writer) override {
    return ToGrpc(InTurn(*context, kCostOfAll, [&](const Credential& caller) {
      ASSIGN_OR_RETURN(const absl::Time since, TimeFromSeconds("since", request->since()));
      return Send(*context, caller, since, *writer);
    }));
  }

  grpc::Status ReportUsage(grpc::ServerContext* context, const v1::ReportUsageRequest* request,
                           v1::ReportUsageResponse* response) override {
    return ToGrpc(InTurn(*context, kCostOfAll, [&](const Credential& /*caller*/) {
      ASSIGN_OR_RETURN(*response->mutable_report(),
                       fairshare::ReportUsage(entrance_.inbox, entrance_.archive, *request));
      return absl::OkStatus();
    }));
  }

  grpc::Status ListHistory(grpc::ServerContext* context, const v1::ListHistoryRequest* request,
                           v1::ListHistoryResponse* response) override {
    return ToGrpc(InTurn(*context, Gate::kPageCost, [&](const Credential& /*caller*/) {
      return entrance_.archive.Read([&](Database& history, absl::Time complete_since) {
        response->set_complete_since(UnixSeconds(complete_since));
        return ListEndedApps(history, *request, *response);
      });
    }));
  }

 private:
  static constexpr size_t kCostOfAll = 256;
  static constexpr std::chrono::seconds kLongestQueueing{5};

  absl::Status InTurn(const grpc::ServerContext& context, size_t cost,
                      absl::FunctionRef<absl::Status(const Credential&)> read) {
    ASSIGN_OR_RETURN(const StreamPass pass, entrance_.gate.AdmitStream(context, Access::kQuery));
    RETURN_IF_ERROR(pass.Charge(cost));
    std::binary_semaphore& own_turn = pass.allowance->turn_at_store;
    if (!own_turn.try_acquire_for(kLongestQueueing))
      return TooBusy("another usage report of this token is being read");
    const absl::Cleanup give_back = [&] { own_turn.release(); };
    if (!turns_.try_acquire_for(kLongestQueueing))
      return TooBusy("other usage reports are being read");
    const absl::Cleanup give_way = [&] { turns_.release(); };
    return read(*pass.caller);
  }

  absl::Status Send(grpc::ServerContext& context, const Credential& caller, absl::Time since,
                    grpc::ServerWriter<v1::ReadUsageResponse>& writer) {
    StallWatch watch(context);
    v1::ReadUsageResponse page;
    absl::Status sending;
    const auto flush = [&] {
      watch.NoteProgress();
      sending.Update(caller.CheckValid(absl::Now()));
      if (sending.ok() && !writer.Write(std::exchange(page, {}))) sending = absl::CancelledError();
      return sending.ok();
    };
    const auto add = [&](const v1::UsageRecord& record) {
      *page.add_records() = record;
      return page.records_size() < limits::kPageSize || flush();
    };
    ASSIGN_OR_RETURN(const std::vector<v1::UsageRecord> running, ReadRunningUsage(entrance_.inbox));
    return entrance_.archive.Read([&](Database& history, absl::Time complete_since) {
      RETURN_IF_ERROR(VisitRuns(history, UnixSeconds(since), add));
      for (const v1::UsageRecord& record : running) {
        if (sending.ok() && !HasEndedSince(history, record)) add(record);
      }
      page.set_complete_since(UnixSeconds(complete_since));
      flush();
      return sending;
    });
  }

  Entrance entrance_;
  std::counting_semaphore<2> turns_{2};
};

}  // namespace

Endpoint MakeUsageService(Entrance entrance) {
  return {.service = std::make_shared<UsageService>(entrance)};
}

}  // namespace fairshare
