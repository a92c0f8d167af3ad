#include <semaphore>

#include "base/duration.h"
#include "fairshare/v1/usage_service.grpc.pb.h"
#include "server/engine.h"
#include "server/stall_watch.h"
#include "server/unary.h"
#include "store/usage.h"

namespace fairshare {
namespace {

// It reads the whole store, so it runs on a thread of gRPC's own, and two at a time at most.
class UsageService final : public v1::UsageService::Service {
 public:
  UsageService(Gate& gate, Engine& engine) : gate_(gate), engine_(engine) {}

  grpc::Status ReadUsage(grpc::ServerContext* context, const v1::ReadUsageRequest* request,
                         grpc::ServerWriter<v1::ReadUsageResponse>* writer) override {
    const absl::StatusOr<StreamPass> pass = gate_.AdmitStream(*context, Access::kQuery);
    if (!pass.ok()) return ToGrpc(pass.status());
    const absl::StatusOr<absl::Duration> since = DurationFromSeconds(request->since());
    if (!since.ok()) return ToGrpc(Within("since", since.status()));
    if (const absl::Status charged = pass->Charge(kCost); !charged.ok()) return ToGrpc(charged);
    if (!turns_.try_acquire_for(kLongestQueueing))
      return ToGrpc(TooBusy("other usage reports are being read"));
    const absl::Status status = Send(*context, *pass->caller, absl::UnixEpoch() + *since, *writer);
    turns_.release();
    return ToGrpc(status);
  }

 private:
  static constexpr size_t kCost = 256;
  static constexpr std::chrono::seconds kLongestQueueing{5};

  absl::Status Send(grpc::ServerContext& context, const Credential& caller, absl::Time since,
                    grpc::ServerWriter<v1::ReadUsageResponse>& writer) {
    StallWatch watch(context);
    v1::ReadUsageResponse page;
    const auto flush = [&] {
      watch.NoteProgress();
      RETURN_IF_ERROR(caller.CheckValid(absl::Now()));
      return writer.Write(std::exchange(page, {})) ? absl::OkStatus() : absl::CancelledError();
    };
    RETURN_IF_ERROR(engine_.WithJournal([&](Journal& journal) {
      return fairshare::ReadUsage(journal, since, [&](const v1::UsageRecord& record) {
        *page.add_records() = record;
        return page.records_size() < limits::kPageSize ? absl::OkStatus() : flush();
      });
    }));
    return flush();
  }

  Gate& gate_;
  Engine& engine_;
  std::counting_semaphore<2> turns_{2};
};

}  // namespace

Endpoint MakeUsageService(Entrance entrance, Engine& engine) {
  return {.service = std::make_shared<UsageService>(entrance.gate, engine)};
}

}  // namespace fairshare
