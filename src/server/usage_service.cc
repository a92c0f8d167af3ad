#include <semaphore>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "api/specs.h"
#include "base/duration.h"
#include "fairshare/v1/usage_service.grpc.pb.h"
#include "server/engine.h"
#include "server/run_on_loop.h"
#include "server/stall_watch.h"
#include "server/unary.h"
#include "store/usage.h"

namespace fairshare {
namespace {

using RunningUsage = absl::flat_hash_map<uint64_t, std::string>;  // Encoded, by allocation.

// A slice of the nodes at a time, so that the loop is never held for long.
absl::StatusOr<RunningUsage> ReadRunning(Inbox& inbox) {
  constexpr size_t kPerSlice = 10'000;
  RunningUsage running;
  for (std::optional<NodeId> next = NodeId{}; next;) {
    RETURN_IF_ERROR(RunOnLoop(inbox, [&](const Scheduler& scheduler) {
      const NodeTable::ById& nodes = scheduler.view().nodes.by_id();
      auto at = nodes.lower_bound(*next);
      for (size_t work = 0; at != nodes.end() && work < kPerSlice; ++at) {
        work += 1 + at->second->allocations.size();
        for (const Allocation* const allocation : at->second->allocations) {
          Wire wire(running[Number(allocation->facts.id)]);
          EncodeUsage(*allocation, wire);
        }
      }
      next = at == nodes.end() ? std::nullopt : std::optional(at->first);
      return absl::OkStatus();
    }));
  }
  return running;
}

// It reads the store, so it runs on a thread of gRPC's own: two at a time, and one for each token.
class UsageService final : public v1::UsageService::Service {
 public:
  UsageService(Entrance entrance, Engine& engine) : entrance_(entrance), engine_(engine) {}

  grpc::Status ReadUsage(grpc::ServerContext* context, const v1::ReadUsageRequest* request,
                         grpc::ServerWriter<v1::ReadUsageResponse>* writer) override {
    const absl::StatusOr<StreamPass> pass = entrance_.gate.AdmitStream(*context, Access::kQuery);
    if (!pass.ok()) return ToGrpc(pass.status());
    const absl::StatusOr<absl::Duration> since = DurationFromSeconds(request->since());
    if (!since.ok()) return ToGrpc(Within("since", since.status()));
    if (const absl::Status charged = pass->Charge(kCost); !charged.ok()) return ToGrpc(charged);
    std::binary_semaphore& own_turn = pass->allowance->turn_at_store;
    if (!own_turn.try_acquire_for(kLongestQueueing))
      return ToGrpc(TooBusy("another usage report of this token is being read"));
    const absl::Cleanup give_back = [&] { own_turn.release(); };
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
    const auto add = [&](const v1::UsageRecord& record) {
      *page.add_records() = record;
      return page.records_size() < limits::kPageSize ? absl::OkStatus() : flush();
    };
    // First, so that what ends meanwhile is in the store by the time that is read.
    ASSIGN_OR_RETURN(RunningUsage running, ReadRunning(entrance_.inbox));
    v1::UsageRecord unfinished;
    absl::Time complete_since;
    RETURN_IF_ERROR(engine_.WithJournal([&](Journal& journal) {
      ASSIGN_OR_RETURN(complete_since,
                       fairshare::ReadUsage(journal, since, [&](const v1::UsageRecord& record) {
                         const auto same = running.find(record.allocation_id());
                         if (same != running.end() && unfinished.ParseFromString(same->second) &&
                             BilledFrom(record) >= BilledFrom(unfinished))
                           running.erase(same);
                         return add(record);
                       }));
      return absl::OkStatus();
    }));
    for (const auto& [id, encoded] : running) {
      unfinished.ParseFromString(encoded);
      RETURN_IF_ERROR(add(unfinished));
    }
    page.set_complete_since(UnixSeconds(complete_since));
    return flush();
  }

  Entrance entrance_;
  Engine& engine_;
  std::counting_semaphore<2> turns_{2};
};

}  // namespace

Endpoint MakeUsageService(Entrance entrance, Engine& engine) {
  return {.service = std::make_shared<UsageService>(entrance, engine)};
}

}  // namespace fairshare
