#include "store/recorder.h"

#include "absl/strings/ascii.h"
#include "api/specs.h"
#include "base/fingerprint.h"
#include "store/records.h"
#include "store/usage.h"

namespace fairshare {
namespace {

static_assert(static_cast<int>(AppOutcome::kLeaseExpired) == store::v1::OUTCOME_LEASE_EXPIRED);

void RecordNode(const NodeFacts& facts, std::string& records) {
  store::v1::Node node;
  CopyNodeSpec(facts.spec, node);
  node.set_boot_id(facts.spec.boot_id);
  node.set_lost(facts.lost);
  node.set_removed(facts.removed);
  if (facts.drain) {
    node.set_drain_reason(facts.drain->reason);
    if (facts.drain->deadline != absl::InfiniteFuture())
      node.set_drain_deadline(absl::ToUnixNanos(facts.drain->deadline));
  }
  AppendPut(records, {RecordKind::kNode, Number(facts.id)}, node);
}

void RecordApp(const AppFacts& facts, std::string& records) {
  const AppSettings& settings = facts.settings;
  store::v1::App app;
  app.set_name(settings.name);
  app.set_user(settings.user);
  app.mutable_groups()->Assign(settings.groups.begin(), settings.groups.end());
  app.set_retry_key(settings.retry_key);
  CopyMap(settings.labels, *app.mutable_labels());
  app.set_priority(settings.priority);
  app.set_weight(settings.weight);
  if (settings.lease) app.set_lease(absl::ToInt64Nanoseconds(*settings.lease));
  app.set_queue(facts.queue);
  app.set_from_admin(settings.from_admin);
  app.set_epoch(facts.epoch);
  app.set_in_created_queue(facts.in_created_queue);
  app.set_fingerprint(facts.fingerprint);
  app.set_attach_key(facts.attach_key);
  app.set_outcome(static_cast<store::v1::Outcome>(facts.outcome));
  app.set_submitted(absl::ToUnixNanos(facts.submitted));
  if (facts.started) app.set_started(absl::ToUnixNanos(*facts.started));
  if (facts.ended) app.set_ended(absl::ToUnixNanos(*facts.ended));
  AppendPut(records, {RecordKind::kApp, Number(facts.id)}, app);
}

void RecordSpec(const Request& request, std::string& records) {
  v1::Request spec;
  ToProto(request.spec, spec);
  AppendPut(records, {RecordKind::kRequest, Number(request.app->id()), request.ordinal}, spec);
}

void RecordPast(const Queue& queue, std::string& records) {
  store::v1::PastUsage past;
  past.set_path(absl::AsciiStrToLower(queue.path));
  past.set_share(queue.past.share);
  past.set_at(absl::ToUnixNanos(queue.past.at));
  AppendPut(records, {RecordKind::kPastUsage, Fingerprint(past.path())}, past);
}

void FillHeavy(const HeavyResources& heavy, store::v1::Allocation& out) {
  out.mutable_devices()->insert(heavy.devices.begin(), heavy.devices.end());
  ToProto(heavy.ports.ranges(), *out.mutable_ports());
  for (const auto& [name, volume] : heavy.volumes)
    ToProto(VolumeSpec{name, volume.bytes, volume.shared}, *out.add_volumes());
}

void FillNotice(const Notice& notice, store::v1::Notice& out) {
  out.set_reason(static_cast<v1::EndReason>(notice.reason));
  out.set_deadline(absl::ToUnixNanos(notice.deadline));
  out.set_claimant(Number(notice.claimant));
  out.set_claimant_name(notice.claimant_name);
  out.set_claimant_queue(notice.claimant_queue);
  out.set_trigger(static_cast<v1::Trigger>(notice.trigger));
  out.mutable_events()->Assign(notice.events.begin(), notice.events.end());
}

void RecordRerun(const Rerun& rerun, std::string& records) {
  const RecordKey key{RecordKind::kRerun, Number(rerun.app), rerun.request,
                      static_cast<uint64_t>(rerun.index)};
  if (rerun.attempt.number == 0) {
    AppendDelete(records, key);
    return;
  }
  store::v1::Rerun value;
  value.set_attempt(rerun.attempt.number);
  value.set_failures(rerun.attempt.failures);
  value.set_skipped(rerun.skipped);
  AppendPut(records, key, value);
}

}  // namespace

void Recorder::Record(const State& state, std::string& records) {
  const Changes& changes = state.changes;
  HoldDeletes(changes.forgotten);
  const size_t size_before = records.size();
  for (const Node* const node : changes.nodes) RecordNode(node->facts, records);
  for (const App* const app : changes.apps) RecordApp(app->facts, records);
  for (const Request* const request : changes.request_specs) RecordSpec(*request, records);
  for (const Request* const request : changes.requests) RecordProgress(*request, records);
  for (const Rerun& rerun : changes.reruns) RecordRerun(rerun, records);
  for (const AllocationFacts& facts : changes.allocations) {
    RecordAllocation(facts, records);
    if (facts.state == AllocationState::kEnded)
      RecordUsage(*state.allocations.Find(facts.id), records);
  }
  for (const Queue* const queue : state.ledger.changed_pasts()) RecordPast(*queue, records);
  if (records.size() == size_before) return;
  RecordCounters(state, records);
  records += deletes_;
  deletes_.clear();
}

void Recorder::HoldDeletes(const Forgotten& forgotten) {
  for (const AllocationId id : forgotten.allocations)
    AppendDelete(deletes_, {RecordKind::kAllocation, Number(id)});
  for (const NodeId id : forgotten.nodes) AppendDelete(deletes_, {RecordKind::kNode, Number(id)});
  for (const std::string& path : forgotten.pasts)
    AppendDelete(deletes_, {RecordKind::kPastUsage, Fingerprint(path)});
  for (const auto& [id, requests] : forgotten.apps) {
    AppendDelete(deletes_, {RecordKind::kApp, Number(id)});
    for (uint32_t ordinal = 0; ordinal < requests; ++ordinal) {
      AppendDelete(deletes_, {RecordKind::kRequest, Number(id), ordinal});
      AppendDelete(deletes_, {RecordKind::kProgress, Number(id), ordinal});
    }
  }
}

void Recorder::RecordAllocation(const AllocationFacts& facts, std::string& records) {
  allocation_.set_app(Number(facts.app));
  allocation_.set_request(facts.request);
  allocation_.set_node(Number(facts.node));
  allocation_.set_index(facts.index);
  allocation_.set_attempt(facts.attempt);
  allocation_.set_failures(facts.failures);
  allocation_.set_reason(static_cast<v1::EndReason>(facts.reason));
  allocation_.set_exit_code(facts.exit_code);
  allocation_.set_granted(absl::ToUnixNanos(facts.granted));
  allocation_.set_ended(absl::ToUnixNanos(facts.ended));
  allocation_.set_grant_event(facts.grant_event);
  allocation_.set_notice_event(facts.notice_event);
  allocation_.set_end_event(facts.end_event);
  if (facts.heavy.get() != nullptr) FillHeavy(*facts.heavy.get(), allocation_);
  if (facts.notice.get() != nullptr) FillNotice(*facts.notice.get(), *allocation_.mutable_notice());
  AppendPut(records, {RecordKind::kAllocation, Number(facts.id)}, allocation_);
  if (facts.heavy.get() != nullptr || facts.notice.get() != nullptr) allocation_.Clear();
}

void Recorder::RecordUsage(const Allocation& allocation, std::string& records) {
  FillUsageRecord(allocation.facts, allocation.request->app->facts, allocation.request->spec,
                  allocation.node->facts.spec.name, usage_);
  AppendPut(records, {RecordKind::kUsage, Number(allocation.facts.id)}, usage_);
}

void Recorder::RecordProgress(const Request& request, std::string& records) {
  progress_.set_number(request.spec.number);
  progress_.set_next_index(request.progress.next_index);
  progress_.set_finished(request.progress.finished);
  progress_.set_failed(request.progress.failed);
  progress_.set_preempted(request.progress.preempted);
  progress_.set_cancelled(request.progress.cancelled);
  progress_.set_last_event(request.app->events.last());
  AppendPut(records, {RecordKind::kProgress, Number(request.app->id()), request.ordinal},
            progress_);
}

void Recorder::RecordCounters(const State& state, std::string& records) {
  store::v1::Counters counters;
  counters.set_clock(absl::ToUnixNanos(state.now));
  counters.set_last_app(Number(state.apps.last_id()));
  counters.set_last_allocation(Number(state.allocations.last_id()));
  counters.set_last_node(Number(state.nodes.last_id()));
  AppendPut(records, {RecordKind::kCounters}, counters);
  if (std::exchange(recorded_kinds_, state.kinds.size()) == state.kinds.size()) return;
  store::v1::Kinds kinds;
  for (Kind kind = 0; kind < state.kinds.size(); ++kind) {
    (*kinds.mutable_in_bytes())[state.kinds.name(kind)] = state.kinds.unit(kind) == Unit::kBytes;
  }
  AppendPut(records, {RecordKind::kKinds}, kinds);
}

}  // namespace fairshare
