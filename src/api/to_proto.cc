#include "api/to_proto.h"

#include <cmath>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/ranges.h"
#include "base/text.h"
#include "scheduler/accounting/history.h"
#include "scheduler/accounting/pending.h"
#include "scheduler/inspect/causes.h"
#include "scheduler/inspect/explain.h"
#include "scheduler/inspect/explain_holds.h"
#include "scheduler/inspect/standing.h"
#include "scheduler/placement/misfit.h"
#include "scheduler/placement/occupancy.h"
#include "scheduler/placement/room.h"
#include "scheduler/planning/hold_rules.h"
#include "scheduler/tables/indexes.h"

namespace fairshare {
namespace {

// The core's enums that are cast below list their values in the API's order.
static_assert(static_cast<int>(EndReason::kRequeued) == v1::END_REASON_REQUEUED);
static_assert(static_cast<int>(Condition::kStart) == v1::CONDITION_START);
static_assert(static_cast<int>(Input::kTerminal) == v1::INPUT_TERMINAL);
static_assert(static_cast<int>(Trigger::kPriority) == v1::TRIGGER_PRIORITY);
static_assert(static_cast<int>(WaitCause::kBooked) == v1::WAIT_CAUSE_BOOKED);
static_assert(static_cast<int>(Requeue::kNever) == v1::REQUEUE_NEVER);
static_assert(static_cast<int>(AllocationState::kEnded) + 1 == v1::ALLOCATION_STATE_ENDED);
static_assert(static_cast<int>(NodeState::kLost) + 1 == v1::NODE_STATE_LOST);

void Fill(const CoreView& view, const Quantities& amounts, KindSet kinds, ProtoAmounts& out) {
  for (const Kind kind : kinds)
    out[view.kinds.name(kind)] = view.kinds.ToAmount(kind, amounts[kind]);
}

void Fill(const CoreView& view, const Quantities& amounts, ProtoAmounts& out) {
  Fill(view, amounts, amounts.Kinds(), out);
}

// Adds to what is there.
template <typename Message>
void AddHoursOfLag(const KindTable& kinds, const Lag* lag, Message& out) {
  if (lag == nullptr) return;
  const auto add = [&](const RealQuantities& seconds, ProtoAmounts& hours) {
    constexpr double kSteps = 1e6;
    for (Kind kind = 0; kind < kinds.size(); ++kind) {
      const double amount =
          std::round(seconds[kind] / 3600 / LaneUnitsPerAmount(kinds.unit(kind)) * kSteps) / kSteps;
      if (amount != 0) hours[kinds.name(kind)] += amount;
    }
  };
  add(lag->owed, *out.mutable_owed_hours());
  add(lag->delivered, *out.mutable_delivered_hours());
  add(lag->due, *out.mutable_due_hours());
}

void AddSharesBelow(const CoreView& view, const Queue& queue, const std::string& user,
                    Quantities& share, v1::Account& out) {
  if (queue.is_leaf()) AddHoursOfLag(view.kinds, view.ledger.lags().Of(queue, user), out);
  if (const auto found = queue.users.find(user); found != queue.users.end())
    share += found->second.fair_share;
  for (const Queue* const child : queue.children) {
    if (child->lag != nullptr && child->accounts.contains({Holder::kUser, user}))
      AddSharesBelow(view, *child, user, share, out);
  }
}

void DescribeHeavy(const HeavyResources& heavy, v1::Allocation& out) {
  for (const auto& [id, thousandths] : heavy.devices) out.add_devices(id);
  for (const auto [first, last] : heavy.ports.ranges()) {
    for (int port = first; port <= last; ++port) out.add_ports(port);
  }
  for (const auto& [name, volume] : heavy.volumes) out.add_volumes(name);
}

void DescribeHold(const Node& node, const NodeHold& on_node, v1::Hold& out) {
  const Hold& hold = *on_node.hold;
  out.set_app_id(Number(hold.request->app->id()));
  out.set_app(hold.request->app->facts.settings.name);
  out.set_request(hold.request->spec.name);
  out.set_allocations(on_node.count);
  out.set_preempts(hold.preempts());
  out.set_waits_on(WaitsOnText(node, on_node));
  if (hold.certain) out.set_starts_by(UnixSeconds(hold.gap_ends));
  if (LapseOf(hold) != absl::InfiniteFuture()) out.set_lapses(UnixSeconds(LapseOf(hold)));
}

void DescribeReason(const CoreView& view, const Request& request, const WaitReason& reason,
                    v1::Reason& out) {
  out.set_request(request.spec.name);
  out.set_cause(static_cast<v1::WaitCause>(reason.cause));
  out.set_text(reason.text);
  out.set_remedy(reason.remedy);
  if (reason.queue != nullptr) out.set_queue(reason.queue->path);
  if (reason.line != 0) out.set_source(view.tree.Source(reason.line));
  if (reason.kind) out.set_kind(view.kinds.name(*reason.kind));
  const auto amount = [&](int64_t units) {
    return reason.kind ? view.kinds.ToAmount(*reason.kind, units) : static_cast<double>(units);
  };
  out.set_held(amount(reason.held));
  out.set_allowed(amount(reason.allowed));
  if (reason.expected_start) out.set_expected_start(UnixSeconds(*reason.expected_start));
}

void DescribeRuns(const CoreView& view, const App& app, v1::App& out) {
  constexpr int kMostLookedAt = 1024;
  const bool runs = app.totals.running() > 0;
  std::vector<const Allocation*> shown;
  int left = kMostLookedAt;
  for (const Allocation* at = app.newest; at != nullptr && left > 0; at = at->older, --left) {
    // Of one that has been run again, the earlier attempts say nothing.
    if (runs ? at->facts.state != AllocationState::kEnded : !at->facts.runs_again())
      shown.push_back(at);
    if (std::ssize(shown) ==
        (runs ? app.totals.running() : app.finished + app.failed + app.cancelled))
      break;
  }
  absl::flat_hash_set<const Node*> seen;
  for (const Allocation* const allocation : std::views::reverse(shown)) {
    if (seen.insert(allocation->node).second) out.add_nodes(allocation->node->facts.spec.name);
  }
  if (!shown.empty()) out.set_running_since(UnixSeconds(shown.back()->facts.granted));
  const Allocation* const failed = view.allocations.Find(app.last_failure);
  if (failed == nullptr) return;
  out.set_exit_code(failed->facts.exit_code);
  out.set_failure(static_cast<v1::EndReason>(failed->facts.reason));
  if (failed->facts.report.get() != nullptr) out.set_signal(failed->facts.report.get()->signal);
}

std::string WaitingIndexes(const Request& request) {
  constexpr size_t kMostRanges = 1000;
  if (request.spec.mode == RequestMode::kKeep || LeftOf(request, request.running) == 0) return "";
  RangeList list(kMostRanges);
  auto blocked = request.blocked.begin();
  for (const auto& [index, attempt] : request.reruns) {
    for (; blocked != request.blocked.end() && *blocked < index; ++blocked) list.Add(*blocked);
    list.Add(index);
  }
  for (; blocked != request.blocked.end(); ++blocked) list.Add(*blocked);
  int64_t next = request.progress.next_index;
  if (!request.spec.array.indexes.empty()) {
    for (; next < request.spec.number && !list.is_cut(); ++next) {
      if (!request.skipped.contains(IndexAt(request, next))) list.Add(IndexAt(request, next));
    }
    return list.Text();
  }
  for (const int64_t skipped : request.skipped) {
    if (skipped > next) list.Add(next, skipped - 1);
    next = std::max(next, skipped + 1);
  }
  if (next < request.spec.number) list.Add(next, request.spec.number - 1);
  return list.Text();
}

// By its time limit or its notice.
absl::Time EndsBy(const Allocation& allocation) {
  const std::optional<absl::Duration>& limit = allocation.request->spec.time_limit;
  return std::min(
      limit ? allocation.facts.granted + *limit : absl::InfiniteFuture(),
      allocation.under_notice() ? allocation.facts.notice.get()->deadline : absl::InfiniteFuture());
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
  if (node.draining && node.state == NodeState::kReady)
    return node.allocations.empty() ? v1::NODE_STATE_DRAINED : v1::NODE_STATE_DRAINING;
  return static_cast<v1::NodeState>(static_cast<int>(node.state) + 1);
}

bool IsFailure(v1::EndReason reason) { return IsFailure(static_cast<EndReason>(reason)); }

int64_t PendingOf(const App& app) {
  int64_t pending = app.totals.pending();
  for (const Request* const request : app.capped)
    pending += LeftOf(*request, request->running) - request->pending;
  return pending;
}

void Describe(const CoreView& view, const Queue& queue, v1::Queue& out) {
  const QueueSettings& settings = queue.settings;
  out.set_path(queue.path);
  out.set_weight(settings.weight);
  out.set_policy(PolicyName(settings.policy));
  out.set_leaf(queue.is_leaf());
  out.set_draining(queue.origin == QueueOrigin::kDraining);
  out.set_created(queue.origin == QueueOrigin::kCreated);
  out.set_effective_weight(queue.effective_weight);
  if (queue.has_history) out.set_past_usage(PastUsageAt(queue, view.now, view.tree));
  Fill(view, queue.min, *out.mutable_min());
  Fill(view, queue.max, queue.max_kinds, *out.mutable_max());
  CopyMap(settings.min.percents, *out.mutable_min_percent());
  CopyMap(settings.max.percents, *out.mutable_max_percent());
  // A percentage of no cluster is not yet an amount, and 0 would read as "none allowed".
  if (view.tree.capacity_kinds().empty()) {
    for (const auto& [kind, percent] : settings.max.percents) out.mutable_max()->erase(kind);
  }
  Fill(view, queue.totals.usage(), *out.mutable_usage());
  Fill(view, queue.totals.demand(), *out.mutable_demand());
  Fill(view, queue.fair_share, *out.mutable_fair_share());
  Fill(view, view.shares.steady().Of(queue), *out.mutable_steady_share());
  out.set_running(queue.totals.running());
  out.set_pending(queue.totals.pending());
  out.set_preempted(queue.preempted);
  out.set_share_by(kShareByNames[static_cast<size_t>(
      settings.divides_among_users() ? ShareBy::kUser : ShareBy::kApp)]);
  AddHoursOfLag(view.kinds, view.ledger.lags().Of(queue), out);
  const ShareStanding standing = StandingOf(view, queue);
  out.set_standing(PlaceText(standing.place));
  if (standing.place != ShareStanding::Place::kIdle &&
      standing.place != ShareStanding::Place::kStuck && std::isfinite(standing.ratio))
    out.set_share_used(standing.ratio);
}

void Describe(const CoreView& view, const App& app, v1::App& out) {
  const AppFacts& facts = app.facts;
  out.set_id(Number(facts.id));
  out.set_name(facts.settings.name);
  out.set_queue(facts.queue);
  out.set_user(facts.settings.user);
  out.mutable_groups()->Assign(facts.settings.groups.begin(), facts.settings.groups.end());
  out.set_state(StateOf(app));
  out.set_running(app.totals.running());
  out.set_pending(PendingOf(app));
  out.set_cancelled(app.cancelled);
  out.set_from_admin(facts.settings.from_admin);
  out.set_promoted(facts.settings.promoted);
  out.set_finished(app.finished);
  out.set_failed(app.failed);
  out.set_preempted(app.preempted);
  SetReason(WhyWaiting(view, app), out);
  if (!app.live()) out.set_reason(WhyEnded(view, app));
  out.set_held(facts.start.held != HeldBy::kNobody);
  if (facts.start.begin) out.set_begin(UnixSeconds(*facts.start.begin));
  if (!app.requests.empty()) {
    const RequestSpec& last = app.requests.back()->spec;
    CopyMap(last.resources, *out.mutable_resources());
    if (last.time_limit) out.set_time_limit_seconds(absl::ToDoubleSeconds(*last.time_limit));
    if (last.placement.gang) out.set_gang_size(last.number);
  }
  DescribeRuns(view, app, out);
  out.set_submitted(UnixSeconds(facts.submitted));
  if (facts.started) out.set_started(UnixSeconds(*facts.started));
  if (facts.ended) out.set_ended(UnixSeconds(*facts.ended));
  Fill(view, app.totals.usage(), *out.mutable_usage());
  CopyMap(facts.settings.labels, *out.mutable_labels());
  out.set_priority(facts.settings.priority);
  out.set_weight(facts.settings.weight);
  out.set_epoch(facts.epoch);
  if (facts.settings.lease) out.set_lease_seconds(absl::ToDoubleSeconds(*facts.settings.lease));
}

void Describe(const CoreView& view, const Request& request, v1::RequestStatus& out) {
  ToProto(request.spec, *out.mutable_request());

  out.set_running(request.running);
  out.set_pending(LeftOf(request, request.running));
  out.set_finished(request.progress.finished);
  out.set_failed(request.progress.failed);
  out.set_preempted(request.progress.preempted);
  out.set_waiting_indexes(WaitingIndexes(request));
  SetReason(WhyWaiting(view, request), out);
}

void Describe(const Notice& notice, v1::Notice& out) {
  out.set_reason(static_cast<v1::EndReason>(notice.reason));
  out.set_deadline(UnixSeconds(notice.deadline));
  out.set_for_app_id(Number(notice.claimant));
  out.set_for_app(notice.claimant_name);
  out.set_for_queue(notice.claimant_queue);
  out.set_trigger(static_cast<v1::Trigger>(notice.trigger));
  out.set_text(NoticeText(notice));
}

void Describe(const CoreView& /*view*/, const Allocation& allocation, v1::Allocation& out) {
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
  if (facts.state == AllocationState::kEnded) {
    out.set_started(UnixSeconds(facts.really_started()));
    out.set_ended(UnixSeconds(facts.really_ended()));
  }
  out.set_given_up(facts.given_up);
  out.set_cause(CauseOf(allocation));
  if (const NodeReport* const report = facts.report.get()) {
    if (absl::string_view refusal = report->complaint; absl::ConsumePrefix(&refusal, kRefused))
      out.set_refusal(std::string(refusal));
    if (report->use != Use()) ToProto(report->use, *out.mutable_use());
    out.set_signal(report->signal);
  }
  if (facts.heavy.get() != nullptr) DescribeHeavy(*facts.heavy.get(), out);
  if (const Notice* const notice = facts.notice.get();
      notice != nullptr && (notice->in_force() || facts.reason == notice->reason))
    Describe(*notice, *out.mutable_notice());
}

void DescribeOnNode(const CoreView& view, const Allocation& allocation, v1::Allocation& out) {
  Describe(view, allocation, out);
  const AppSettings& app = allocation.request->app->facts.settings;
  out.set_app(app.name);
  out.set_user(app.user);
  if (EndsBy(allocation) != absl::InfiniteFuture())
    out.set_ends_by(UnixSeconds(EndsBy(allocation)));
}

void Describe(const CoreView& view, const Booking& booking, v1::Booking& out) {
  ToProto(booking, out);
  for (const auto& [id, node] : view.nodes.by_id()) {
    if (std::ranges::count(node->bookings, &booking) == 0) continue;
    out.set_nodes(out.nodes() + 1);
    out.set_overlapping(out.overlapping() +
                        std::ranges::count_if(node->allocations, [&](const Allocation* allocation) {
                          return EndsBy(*allocation) > booking.from &&
                                 !IsOpenTo(booking, *allocation->request->leaf);
                        }));
  }
}

void Describe(const CoreView& view, const Node& node, v1::Node& out) {
  CopyNodeSpec(node.facts.spec, out);
  out.set_state(StateOf(node));
  out.set_running(static_cast<int64_t>(node.allocations.size()));
  if (const std::optional<Drain>& drain = node.facts.drain) {
    out.set_drain_reason(drain->reason);
    if (drain->deadline != absl::InfiniteFuture())
      out.set_drain_deadline(UnixSeconds(drain->deadline));
  }
  if (node.state == NodeState::kLost) return;
  if (node.draining && !node.allocations.empty()) {
    absl::Time last = view.now;
    for (const Allocation* const allocation : node.allocations)
      last = std::max(last, EndsBy(*allocation));
    if (node.facts.drain) last = std::min(last, node.facts.drain->deadline);
    if (last != absl::InfiniteFuture()) out.set_drained_by(UnixSeconds(last));
  }
  for (const Booking* const booking : node.bookings)
    ToProto(Booking{booking->name,
                    {},
                    booking->from,
                    booking->until,
                    booking->queue,
                    booking->stops_running},
            *out.add_bookings());
  constexpr int kMostListed = 16;
  for (const auto& [user, trouble] : node.troubles) {
    if (trouble.avoided_until && out.avoided_by_size() < kMostListed) out.add_avoided_by(user);
  }
  Fill(view, node.capacity.quantities() - Unused(node), *out.mutable_usage());
  Fill(view, HeldOn(node), *out.mutable_held());
  for (const NodeHold& on_node : node.holds) DescribeHold(node, on_node, *out.add_holds());
  if (node.allocations.empty() && node.leftovers.empty())
    out.set_idle_seconds(absl::ToDoubleSeconds(view.now - node.idle_since));
}

void Describe(const CoreView& view, const UnmetDemand& demand, v1::UnmetDemand& out) {
  const Shape& shape = *demand.shape;
  Fill(view, shape.amounts, *out.mutable_resources());
  ToProto(shape.pool->selector, *out.mutable_selector());
  out.set_allocations(demand.allocations);
  out.set_gang_size(shape.members);
  out.set_same_label(shape.same_label);
  out.set_ports(shape.ports);
  out.mutable_volumes()->Assign(shape.volumes.begin(), shape.volumes.end());
  out.set_fits_existing_nodes(shape.possible);
  out.set_lacks(shape.possible ? "free room on nodes such as there are"
                               : "larger or other nodes than are in service");
}

void Describe(const CoreView& view, const Account& account, v1::Account& out) {
  out.set_name(account.name);
  out.set_queue(account.queue->path);
  Fill(view, account.totals.usage(), *out.mutable_usage());
  out.set_running(account.totals.running());
  out.set_pending(account.totals.pending());
  out.set_apps(account.apps);
  if (account.holder == Holder::kUser) {
    Quantities share;
    AddSharesBelow(view, *account.queue, account.name, share, out);
    Fill(view, share, *out.mutable_fair_share());
  }
  if (account.quota == nullptr) return;
  Fill(view, account.quota->max, account.quota->kinds, *out.mutable_max());
  if (account.quota->max_apps) out.set_max_apps(*account.quota->max_apps);
}

void DescribeHours(const CoreView& view, const std::string& path, v1::Queue& out) {
  AddHoursOfLag(view.kinds, view.ledger.lags().OfQueueAt(path), out);
}

void DescribeUsersOverTime(const CoreView& view,
                           google::protobuf::RepeatedPtrField<v1::Account>& out) {
  view.ledger.lags().VisitUsers(
      [&](const std::string& leaf, const std::string& user, const Lag& lag) {
        const Queue* const queue = view.tree.Find(leaf);
        v1::Account& account = *out.Add();
        account.set_name(user);
        account.set_queue(queue == nullptr ? leaf : queue->path);
        AddHoursOfLag(view.kinds, &lag, account);
      });
}

void DescribeWaiting(const CoreView& view, const App& app,
                     google::protobuf::RepeatedPtrField<v1::Reason>& out) {
  constexpr size_t kMostRequests = 10;
  std::vector<const Request*> waiting;
  for (const auto& request : app.requests) {
    if (LeftOf(*request, request->running) != 0) waiting.push_back(request.get());
    if (waiting.size() == kMostRequests) break;
  }
  for (const Request* const request : waiting) {
    for (const WaitReason& reason :
         Explain(view, *request, kMostExplainedNodes / std::ssize(waiting)))
      DescribeReason(view, *request, reason, *out.Add());
  }
  for (const auto& [request, reason] : ExplainLosses(view, app))
    DescribeReason(view, *request, reason, *out.Add());
}

void DescribeEvent(const CoreView& view, const App& app, uint64_t cursor, v1::AppEvent& out) {
  const Allocation& allocation = app.events.at(cursor);
  out.set_cursor(cursor);
  out.set_type(v1::APP_EVENT_TYPE_NOTICE);
  if (const Notice* const notice = allocation.facts.notice.get()) {
    const auto found = std::ranges::find(notice->events, cursor);
    if (found != notice->events.end() && (found - notice->events.begin()) % 2 == 1)
      out.set_type(v1::APP_EVENT_TYPE_SPARED);
  }
  if (cursor == allocation.facts.grant_event) out.set_type(v1::APP_EVENT_TYPE_GRANTED);
  if (cursor == allocation.facts.end_event) out.set_type(v1::APP_EVENT_TYPE_ENDED);
  Describe(view, allocation, *out.mutable_allocation());
}

}  // namespace fairshare
