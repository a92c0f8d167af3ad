// A fixture around one core, which it audits after every step.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/queue_file.h"
#include "scheduler/inspect/audit.h"
#include "scheduler/scheduler.h"
#include "support/matchers.h"

namespace fairshare {

inline RequestSpec Cpus(int64_t count, double each = 1) {
  return {.name = "r", .number = count, .resources = {{"cpu", each}}};
}

inline RequestSpec Keep(RequestSpec request) {
  request.mode = RequestMode::kKeep;
  return request;
}

inline RequestSpec WithCommand(RequestSpec request) {
  request.command = std::make_shared<const Command>(
      Command{.arguments = {"train"}, .environment = {{"TOKEN", "secret"}}});
  return request;
}

inline AppSpec AppOf(RequestSpec request, std::string queue = "") {
  return {.settings = {.name = "job", .user = "ana"},
          .queue = std::move(queue),
          .requests = {std::move(request)}};
}

class CoreTest : public testing::Test {
 protected:
  CoreTest() { Start("queues: [{name: default}]"); }

  void Start(const std::string& queue_file, const SchedulerOptions& options = {}) {
    core_ = std::make_unique<Scheduler>(ParseQueueFile(queue_file).value(), options);
  }

  Scheduler& core() { return *core_; }
  const CoreView& view() const { return core_->view(); }
  const Queue& QueueAt(const std::string& path) const { return *view().tree.Require(path).value(); }

  void Step() {
    core_->ScheduleFully();
    core_->ClearChanges();
    EXPECT_THAT(Audit(view()), testing::IsEmpty());
  }

  void Wait(absl::Duration duration) {
    core_->AdvanceTo(view().now + duration);
    Step();
  }

  Node& Register(const Registration& registration) {
    EXPECT_TRUE(IsOk(core_->Register({registration})));
    Step();
    return *view().nodes.Find(registration.node.name);
  }

  Node& AddNode(const std::string& name, double cpus, const Labels& labels = {}) {
    return Register({.node = {.name = name, .capacity = {{"cpu", cpus}}, .labels = labels}});
  }

  const App& Submit(const AppSpec& spec) {
    const App& app = *core_->Submit(spec).value();
    Step();
    return app;
  }

  // A unary heartbeat and its reply.
  Orders Beat(Node& node, const std::vector<Exit>& exits = {}, uint64_t sequence = 0) {
    EXPECT_TRUE(IsOk(core_->Beat(node, {sequence, node.told_through, exits})));
    Step();
    return OrdersFor(node);
  }

  Orders OrdersFor(Node& node) const {
    Orders orders;
    RepeatOrders(node);
    TakeOrders(view().allocations, node, orders);
    return orders;
  }

  const AllocationFacts& FactsOf(uint64_t id) const {
    return view().allocations.Find(AllocationId{id})->facts;
  }

 private:
  std::unique_ptr<Scheduler> core_;
};

inline std::vector<uint64_t> Started(const Orders& orders) {
  std::vector<uint64_t> ids;
  ids.reserve(orders.start.size());
  for (const Allocation* const allocation : orders.start)
    ids.push_back(Number(allocation->facts.id));
  return ids;
}

inline Exit Done(uint64_t id, int32_t code = 0) { return {AllocationId{id}, code}; }

}  // namespace fairshare
