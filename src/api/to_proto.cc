#include "api/to_proto.h"

#include "api/specs.h"
#include "base/duration.h"
#include "base/text.h"
#include "scheduler/inspect/explain.h"
#include "scheduler/tree/history.h"

namespace fairshare {
namespace {

// The core's enums that are cast below list their values in the API's order.
static_assert(static_cast<int>(EndReason::kTimeLimit) == v1::END_REASON_TIME_LIMIT);
static_assert(static_cast<int>(WaitCause::kInLine) == v1::WAIT_CAUSE_IN_LINE);
static_assert(static_cast<int>(AllocationState::kEnded) + 1 == v1::ALLOCATION_STATE_ENDED);
static_assert(static_cast<int>(NodeState::kLost) + 1 == v1::NODE_STATE_LOST);

void Fill(const State& state, const Quantities& amounts, KindSet kinds, ProtoAmounts& out) {
  for (const Kind kind : kinds)
    out[state.kinds.name(kind)] = state.kinds.ToAmount(kind, amounts[kind]);
}

void Fill(const State& state, const Quantities& amounts, ProtoAmounts& out) {
  Fill(state, amounts, amounts.Kinds(), out);
}

template <typename Message>
void SetReason(const WaitReason& reason, Message& out) {
  out.set_reason(reason.text);
  out.set_wait_cause(static_cast<v1::WaitCause>(reason.cause));
}

}  // namespace

v1::AppState StateOf(const App& app) {
  switch (app.facts.outcome) {
    case AppOutcome::kLive:
      return app.totals.running() > 0 ? v1::APP_STATE_RUNNING : v1::APP_STATE_PENDING;
    case AppOutcome::kFinished:
      return v1::APP_STATE_FINISHED;
    case AppOutcome::kCancelled:
      return v1::APP_STATE_CANCELLED;
    case AppOutcome::kFailed:
    case AppOutcome::kLeaseExpired:
      break;
  }
  return v1::APP_STATE_FAILED;
}

v1::AllocationState StateOf(const Allocation& allocation) {
  return static_cast<v1::AllocationState>(static_cast<int>(allocation.facts.state) + 1);
}

v1::NodeState StateOf(const Node& node) {
  return static_cast<v1::NodeState>(static_cast<int>(node.state) + 1);
}

void Describe(const State& state, const Queue& queue, v1::Queue& out) {
  const QueueSettings& settings = queue.settings;
  out.set_path(queue.path);
  out.set_weight(settings.weight);
  out.set_policy(PolicyName(settings.policy));
  out.set_leaf(queue.is_leaf());
  out.set_draining(queue.origin == QueueOrigin::kDraining);
  out.set_created(queue.origin == QueueOrigin::kCreated);
  out.set_effective_weight(queue.effective_weight);
  if (HasHistory(queue)) out.set_past_usage(PastUsageAt(queue, state.now, state.tree));
  Fill(state, queue.min, *out.mutable_min());
  Fill(state, queue.max, queue.max_kinds, *out.mutable_max());
  CopyMap(settings.min.percents, *out.mutable_min_percent());
  CopyMap(settings.max.percents, *out.mutable_max_percent());
  // A percentage of no cluster is not yet an amount, and 0 would read as "none allowed".
  if (state.tree.capacity_kinds().empty()) {
    for (const auto& [kind, percent] : settings.max.percents) out.mutable_max()->erase(kind);
  }
  Fill(state, queue.totals.usage(), *out.mutable_usage());
  Fill(state, queue.totals.demand(), *out.mutable_demand());
  Fill(state, queue.fair_share, *out.mutable_fair_share());
  Fill(state, state.steady_shares.Of(queue), *out.mutable_steady_share());
  out.set_running(queue.totals.running());
  out.set_pending(queue.totals.pending());
}

void Describe(const State& state, const App& app, v1::App& out) {
  const AppFacts& facts = app.facts;
  out.set_id(Number(facts.id));
  out.set_name(facts.settings.name);
  out.set_queue(facts.queue);
  out.set_user(facts.settings.user);
  out.mutable_groups()->Assign(facts.settings.groups.begin(), facts.settings.groups.end());
  out.set_state(StateOf(app));
  out.set_running(app.totals.running());
  out.set_pending(app.totals.pending());
  out.set_finished(app.finished);
  out.set_failed(app.failed);
  SetReason(WhyWaiting(state, app), out);
  if (facts.outcome == AppOutcome::kLeaseExpired) out.set_reason("its lease ran out");
  if (facts.outcome == AppOutcome::kFailed)
    out.set_reason(Counted(app.failed, "allocation") + " failed");
  out.set_submitted(UnixSeconds(facts.submitted));
  if (facts.started) out.set_started(UnixSeconds(*facts.started));
  if (facts.ended) out.set_ended(UnixSeconds(*facts.ended));
  Fill(state, app.totals.usage(), *out.mutable_usage());
  CopyMap(facts.settings.labels, *out.mutable_labels());
  out.set_priority(facts.settings.priority);
  out.set_weight(facts.settings.weight);
  out.set_epoch(facts.epoch);
  if (facts.settings.lease) out.set_lease_seconds(absl::ToDoubleSeconds(*facts.settings.lease));
}

void Describe(const State& state, const Request& request, v1::RequestStatus& out) {
  ToProto(request.spec, *out.mutable_request());

  out.set_running(request.running);
  out.set_pending(request.pending);
  out.set_finished(request.progress.finished);
  out.set_failed(request.progress.failed);
  SetReason(WhyWaiting(state, request), out);
}

void Describe(const State& /*state*/, const Allocation& allocation, v1::Allocation& out) {
  const AllocationFacts& facts = allocation.facts;
  out.set_id(Number(facts.id));
  out.set_app_id(Number(facts.app));
  out.set_request(allocation.request->spec.name);
  out.set_index(facts.index);
  out.set_attempt(facts.attempt);
  out.set_node(allocation.node->facts.spec.name);
  out.set_address(allocation.node->facts.spec.address);
  CopyMap(allocation.request->spec.resources, *out.mutable_resources());
  out.set_state(StateOf(allocation));
  out.set_end_reason(static_cast<v1::EndReason>(facts.reason));
  out.set_exit_code(facts.exit_code);
  out.set_granted(UnixSeconds(facts.granted));
  if (facts.state == AllocationState::kEnded) out.set_ended(UnixSeconds(facts.ended));
}

void Describe(const State& state, const Node& node, v1::Node& out) {
  const NodeSpec& spec = node.facts.spec;
  out.set_name(spec.name);
  out.set_address(spec.address);
  out.set_state(StateOf(node));
  CopyMap(spec.capacity, *out.mutable_capacity());
  if (node.state != NodeState::kLost)
    Fill(state, node.capacity.quantities() - node.free, *out.mutable_usage());
  out.set_running(static_cast<int64_t>(node.allocations.size()));
  CopyMap(spec.labels, *out.mutable_labels());
}

void Describe(const State& state, const Node& node, const Orders& orders,
              v1::HeartbeatResponse& out) {
  out.set_node(node.facts.spec.name);
  for (const Allocation* const allocation : orders.start) {
    v1::StartOrder& order = *out.add_start();
    Describe(state, *allocation, *order.mutable_allocation());
    const Request& request = *allocation->request;
    if (request.spec.command != nullptr) ToProto(*request.spec.command, *order.mutable_command());
    if (request.spec.time_limit)
      order.set_time_limit_seconds(absl::ToDoubleSeconds(*request.spec.time_limit));
    order.set_user(request.app->facts.settings.user);
  }
  for (const AllocationId id : orders.stop) out.add_stop(Number(id));
  out.set_order_cursor(Number(orders.cursor));
  out.set_more(orders.more);
  out.set_resync(node.must_register);
}

void Describe(const State& state, const Account& account, v1::Account& out) {
  out.set_name(account.name);
  out.set_queue(account.queue->path);
  Fill(state, account.totals.usage(), *out.mutable_usage());
  out.set_running(account.totals.running());
  out.set_pending(account.totals.pending());
  out.set_apps(account.apps);
  if (account.quota == nullptr) return;
  Fill(state, account.quota->max, account.quota->kinds, *out.mutable_max());
  if (account.quota->max_apps) out.set_max_apps(*account.quota->max_apps);
}

void DescribeWaiting(const State& state, const App& app,
                     google::protobuf::RepeatedPtrField<v1::Reason>& out) {
  constexpr int kMostRequests = 10;
  int explained = 0;
  for (const auto& request : app.requests) {
    if (request->pending == 0) continue;
    if (++explained > kMostRequests) break;
    for (const WaitReason& reason : Explain(state, *request)) {
      v1::Reason& shown = *out.Add();
      shown.set_request(request->spec.name);
      shown.set_cause(static_cast<v1::WaitCause>(reason.cause));
      shown.set_text(reason.text);
      shown.set_remedy(reason.remedy);
      if (reason.queue != nullptr) shown.set_queue(reason.queue->path);
      if (reason.line != 0) shown.set_source(state.tree.Source(reason.line));
      if (reason.kind) shown.set_kind(state.kinds.name(*reason.kind));
      const auto amount = [&](int64_t units) {
        return reason.kind ? state.kinds.ToAmount(*reason.kind, units) : static_cast<double>(units);
      };
      shown.set_held(amount(reason.held));
      shown.set_allowed(amount(reason.allowed));
    }
  }
}

void DescribeEvent(const State& state, const App& app, uint64_t cursor, v1::AppEvent& out) {
  const Allocation& allocation = app.events.at(cursor);
  out.set_cursor(cursor);
  out.set_type(v1::APP_EVENT_TYPE_NOTICE);
  if (cursor == allocation.facts.grant_event) out.set_type(v1::APP_EVENT_TYPE_GRANTED);
  if (cursor == allocation.facts.end_event) out.set_type(v1::APP_EVENT_TYPE_ENDED);
  Describe(state, allocation, *out.mutable_allocation());
}

}  // namespace fairshare
