#include <mutex>

#include "config/queue_file.h"
#include "fairshare/v1/plan_service.grpc.pb.h"
#include "server/engine.h"
#include "server/plan.h"
#include "server/run_on_loop.h"
#include "server/unary.h"
#include "store/loader.h"

namespace fairshare {
namespace {

// It loads the whole store, so it runs on a thread of gRPC's own, and one at a time.
class PlanService final : public v1::PlanService::Service {
 public:
  PlanService(Entrance entrance, Engine& engine) : entrance_(entrance), engine_(engine) {}

  grpc::Status PlanConfig(grpc::ServerContext* context, const v1::PlanConfigRequest* request,
                          v1::PlanConfigResponse* response) override {
    const auto caller = entrance_.gate.Admit(*context, Access::kAudit, kCost);
    if (!caller.ok()) return ToGrpc(caller.status());
    // Parsing takes a hundred times a file's size in memory.
    if ((*caller)->role() != v1::ROLE_ADMIN &&
        request->file().size() > engine_.queue_file().text().size() + limits::of_user::kPlanBytes) {
      return ToGrpc(Invalid("the file is larger than the one in force by more than the limit of ",
                            limits::of_user::kPlanBytes >> 20,
                            " MiB, so only an admin may plan it"));
    }
    return ToGrpc(Plan(request->file(), *response));
  }

 private:
  static constexpr size_t kCost = 256;

  absl::Status Plan(const std::string& file, v1::PlanConfigResponse& plan) {
    const std::unique_lock turn(mutex_, std::try_to_lock);
    if (!turn) return TooBusy("another plan is being made");
    ASSIGN_OR_RETURN(const Config next, ParseQueueFile(file));
    ClusterCopy cluster{.config = engine_.queue_file().config()};
    RETURN_IF_ERROR(RunOnLoop(entrance_.inbox, [&](const Scheduler& scheduler) {
      const CoreView& view = scheduler.view();
      cluster.now = view.now;
      size_t left = view.nodes.CountIn(NodeState::kUnreachable);
      for (auto node = view.nodes.by_id().begin(); left > 0; ++node) {
        if (node->second->state != NodeState::kUnreachable) continue;
        cluster.unreachable.insert(node->first);
        --left;
      }
      return absl::OkStatus();
    }));
    RETURN_IF_ERROR(engine_.WithJournal([&](Journal& journal) {
      ASSIGN_OR_RETURN(Stored stored,
                       ReadStored([&](Journal::RecordVisitor take) { return journal.Read(take); }));
      cluster.facts = std::move(stored.facts);
      if (stored.queue_file) cluster.facts.earlier_configs = EarlierConfigs(*stored.queue_file);
      return absl::OkStatus();
    }));
    return PlanReload(cluster, next, plan);
  }

  Entrance entrance_;
  Engine& engine_;
  std::mutex mutex_;
};

}  // namespace

Endpoint MakePlanService(Entrance entrance, Engine& engine) {
  return {.service = std::make_shared<PlanService>(entrance, engine)};
}

}  // namespace fairshare
