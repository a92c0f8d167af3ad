#include "sim/virtual_stage.h"

#include <limits>

#include "absl/strings/str_join.h"
#include "api/to_proto.h"
#include "base/status.h"
#include "fairshare/v1/report.pb.h"
#include "scheduler/inspect/audit.h"

namespace fairshare {
namespace {

constexpr size_t kAll = std::numeric_limits<size_t>::max();

}  // namespace

// The report lists every app and node, and nobody will ask about ended allocations.
VirtualStage::VirtualStage(const Config& config)
    : scheduler_(config, {.retention = {.apps = kAll,
                                        .allocations = 0,
                                        .nodes = kAll,
                                        .lags = kAll,
                                        .bytes_of_user = kAll}}) {}

absl::Status VirtualStage::AdvanceTo(absl::Duration time) {
  scheduler_.AdvanceTo(absl::UnixEpoch() + time);
  return absl::OkStatus();
}

absl::Status VirtualStage::Submit(const AppSpec& app, Submission& outcome) {
  const absl::StatusOr<const App*> submitted = scheduler_.Submit(app);
  outcome = submitted.ok() ? Submission((*submitted)->id()) : submitted.status();
  return absl::OkStatus();
}

absl::Status VirtualStage::Cancel(AppId app) { return scheduler_.Cancel(app).status(); }

absl::Status VirtualStage::Move(AppId app, const std::string& queue, absl::Status& refusal) {
  refusal = scheduler_.Move(app, queue, /*ignores_access_lists=*/true).status();
  return absl::OkStatus();
}

absl::Status VirtualStage::Reload(const Config& config, absl::Status& refusal) {
  refusal = scheduler_.Reload(config);
  return absl::OkStatus();
}

absl::Status VirtualStage::SetHeld(AppId app, bool held, absl::Status& refusal) {
  refusal = scheduler_.Update({.app = app, .by_admin = true, .held = held}).status();
  return absl::OkStatus();
}

absl::Status VirtualStage::Book(const Booking& booking, absl::Status& refusal) {
  refusal = scheduler_.Book(booking).status();
  return absl::OkStatus();
}

absl::Status VirtualStage::Join(const std::vector<NodeSpec>& nodes) {
  std::vector<Registration> registrations;
  registrations.reserve(nodes.size());
  for (const NodeSpec& node : nodes) registrations.push_back({.node = node});
  RETURN_IF_ERROR(scheduler_.Register(std::move(registrations)));
  for (const NodeSpec& node : nodes) nodes_.push_back(scheduler_.view().nodes.Find(node.name));
  return absl::OkStatus();
}

absl::Status VirtualStage::Lose(size_t node) {
  return scheduler_.Unregister(nodes_[node]->facts.spec.name);
}

absl::Status VirtualStage::Finish(const std::vector<StagedGrant>& grants) {
  for (const StagedGrant& grant : grants) {
    // The core stops those itself.
    if (grant.overran) continue;
    Node& node = *nodes_[grant.node];
    const Exit exit{.allocation = grant.id};
    RETURN_IF_ERROR(
        scheduler_.Beat(node, {.order_cursor = node.told_through, .exits = {&exit, 1}}));
  }
  return absl::OkStatus();
}

absl::Status VirtualStage::Settle(StagedNews& news) {
  for (bool settled = false; !settled; scheduler_.ClearChanges()) {
    settled = scheduler_.Schedule();
    for (Node* const node : scheduler_.changes().nodes_with_orders) {
      do {
        TakeOrders(scheduler_.view().allocations, *node, orders_);
        for (const Allocation* const allocation : orders_.start) {
          const AllocationFacts& facts = allocation->facts;
          news.grants.push_back(
              {facts.id, facts.app, Number(facts.node) - 1, facts.request, facts.attempt,
               facts.index, allocation->request->spec.time_limit.value_or(absl::InfiniteDuration()),
               false, allocation->request->shape->amounts});
        }
        news.stopped.insert(news.stopped.end(), orders_.stop.begin(), orders_.stop.end());
      } while (orders_.more);
    }
  }
  news.wake = scheduler_.next_timer() - absl::UnixEpoch();
  if (!audits_) return absl::OkStatus();
  const std::vector<std::string> problems = Audit(scheduler_.view());
  if (problems.empty()) return absl::OkStatus();
  return absl::InternalError("the audit failed:\n" + absl::StrJoin(problems, "\n"));
}

absl::Status VirtualStage::Describe(v1::Report& report) {
  scheduler_.RenewShares();
  const CoreView& view = scheduler_.view();
  for (const auto& queue : view.tree.queues())
    fairshare::Describe(view, *queue, *report.add_queues());
  for (const auto& [id, app] : view.apps.by_id())
    fairshare::Describe(view, *app, *report.add_apps());
  for (const auto& [id, app] : view.apps.by_id()) {
    if (app->facts.settings.name == to_explain_)
      DescribeWaiting(view, *app, *report.mutable_reasons());
  }
  DescribeUsersOverTime(view, *report.mutable_users());
  for (const Node* const node : nodes_) fairshare::Describe(view, *node, *report.add_nodes());
  return absl::OkStatus();
}

}  // namespace fairshare
