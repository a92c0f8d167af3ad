#include "store/recorder.h"

#include "absl/strings/ascii.h"
#include "api/queries.h"
#include "api/specs.h"
#include "base/fingerprint.h"
#include "fairshare/store/v1/records.pb.h"
#include "store/records.h"
#include "store/usage.h"

namespace fairshare {
namespace {

static_assert(static_cast<int>(AppOutcome::kLeaseExpired) == store::v1::OUTCOME_LEASE_EXPIRED);

void RecordNode(const NodeFacts& facts, std::string& records) {
  store::v1::Node node;
  CopyWholeNodeSpec(facts.spec, node);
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
  app.set_promoted(settings.promoted);
  app.set_barred(facts.barred);
  app.set_epoch(facts.epoch);
  app.set_in_created_queue(facts.in_created_queue);
  app.set_fingerprint(facts.fingerprint);
  app.set_attach_key(facts.attach_key);
  app.set_outcome(static_cast<store::v1::Outcome>(facts.outcome));
  app.set_submitted(absl::ToUnixNanos(facts.submitted));
  if (facts.started) app.set_started(absl::ToUnixNanos(*facts.started));
  if (facts.ended) app.set_ended(absl::ToUnixNanos(*facts.ended));
  for (const Dependency& dependency : facts.start.after) ToProto(dependency, *app.add_after());
  if (facts.start.begin) app.set_begin(absl::ToUnixNanos(*facts.start.begin));
  app.set_held(static_cast<uint32_t>(facts.start.held));
  app.set_cancellation(facts.cancellation);
  AppendPut(records, {RecordKind::kApp, Number(facts.id)}, app);
}

void RecordEndedApp(const CoreView& view, const App& app, std::string& records) {
  v1::GetAppResponse whole;
  DescribeWhole(view, app, 0, whole);
  whole.clear_next_request();
  for (size_t ordinal = 0; std::cmp_less(ordinal, whole.requests_size()); ++ordinal) {
    v1::Request& request = *whole.mutable_requests(static_cast<int>(ordinal))->mutable_request();
    if (request.command().environment().empty()) continue;
    request.mutable_command()->clear_environment();
    request.mutable_command()->set_environment_digest(
        app.requests[ordinal]->spec.command->environment.Digest());
  }
  AppendPut(records, {RecordKind::kEndedApp, Number(app.id())}, whole);
}

void RecordBooking(const CoreView& view, const std::string& name, std::string& records) {
  const RecordKey key{RecordKind::kBooking, Fingerprint(name)};
  if (const auto found = view.bookings.find(name); found != view.bookings.end()) {
    v1::Booking booking;
    ToProto(found->second, booking);
    AppendPut(records, key, booking);
  } else {
    AppendDelete(records, key);
  }
}

void RecordSpec(const Request& request, std::string& records) {
  RequestSpec bare = request.spec;
  if (request.environment_id != 0) {
    Command command = *bare.command;
    command.environment = {};
    bare.command = std::make_shared<const Command>(std::move(command));
  }
  v1::Request spec;
  ToProto(bare, spec);
  store::v1::RequestLinks links;
  links.set_environment(request.environment_id);
  AppendPut(records, {RecordKind::kRequest, Number(request.app->id()), request.ordinal},
            spec.SerializeAsString() + links.SerializeAsString());
}

void RecordEnvironment(uint64_t id, const Environment& environment, std::string& records) {
  store::v1::Environment stored;
  CopyMap(environment, *stored.mutable_variables());
  AppendPut(records, {RecordKind::kEnvironment, id}, stored);
}

void RecordPast(const Queue& queue, Wire& wire) {
  using Out = store::v1::PastUsage;
  const std::string path = absl::AsciiStrToLower(queue.path);
  WritePut(wire, {RecordKind::kPastUsage, Fingerprint(path)}, [&] {
    wire.Text(Out::kPathFieldNumber, path);
    wire.Double(Out::kShareFieldNumber, queue.past.share);
    wire.Integer(Out::kAtFieldNumber, absl::ToUnixNanos(queue.past.at));
  });
}

void RecordLag(const LagFacts& facts, std::string& records) {
  const RecordKey key{RecordKind::kLag, Fingerprint(facts.parent), 0, Fingerprint(facts.name)};
  if (facts.owed.empty()) {
    AppendDelete(records, key);
    return;
  }
  store::v1::Lag lag;
  lag.set_parent(facts.parent);
  lag.set_name(facts.name);
  CopyMap(facts.owed, *lag.mutable_owed());
  AppendPut(records, key, lag);
}

void EncodeTerms(const Terms& terms, Wire& wire) {
  using Out = store::v1::Terms;
  wire.Integer(Out::kTurnOfLeafFieldNumber, terms.turn_of_leaf);
  wire.Integer(Out::kTurnOfUserFieldNumber, terms.turn_of_user);
  wire.Integer(Out::kHolderFieldNumber, terms.holder);
  if (terms.holder != AppId{})
    wire.Integer(Out::kGoneByFieldNumber, absl::ToUnixNanos(terms.gone_by));
  if (terms.moved) wire.Present(Out::kMovedFieldNumber, absl::ToUnixNanos(*terms.moved));
  wire.Amounts(Out::kModelsFieldNumber, terms.models);
}

void EncodeHeavy(const HeavyResources& heavy, Wire& wire) {
  using Out = store::v1::Allocation;
  for (const auto& device : heavy.devices) {
    wire.Nested(Out::kDevicesFieldNumber, [&] {
      wire.Text(1, device.first);
      wire.Integer(2, device.second);
    });
  }
  if (heavy.ports.ranges().empty() && heavy.volumes.empty()) return;
  Out rest;
  ToProto(heavy.ports.ranges(), *rest.mutable_ports());
  for (const auto& [name, volume] : heavy.volumes)
    ToProto(VolumeSpec{name, volume.bytes, volume.shared}, *rest.add_volumes());
  wire.Merge(rest);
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
  if (rerun.attempt.number == 0 && !rerun.blocked) {
    AppendDelete(records, key);
    return;
  }
  store::v1::Rerun value;
  value.set_attempt(rerun.attempt.number);
  value.set_failures(rerun.attempt.failures);
  value.set_skipped(rerun.skipped);
  value.set_blocked(rerun.blocked);
  AppendPut(records, key, value);
}

void RecordAllocation(const AllocationFacts& facts, Wire& wire) {
  using Out = store::v1::Allocation;
  WritePut(wire, {RecordKind::kAllocation, Number(facts.id)}, [&] {
    wire.Integer(Out::kAppFieldNumber, facts.app);
    wire.Integer(Out::kRequestFieldNumber, facts.request);
    wire.Integer(Out::kNodeFieldNumber, facts.node);
    wire.Integer(Out::kIndexFieldNumber, facts.index);
    wire.Integer(Out::kAttemptFieldNumber, facts.attempt);
    wire.Integer(Out::kReasonFieldNumber, facts.reason);
    wire.Integer(Out::kExitCodeFieldNumber, facts.exit_code);
    wire.Fixed64(Out::kGrantedFieldNumber, absl::ToUnixNanos(facts.granted));
    if (facts.state == AllocationState::kEnded)
      wire.Fixed64(Out::kEndedFieldNumber, absl::ToUnixNanos(facts.ended));
    wire.Integer(Out::kGrantEventFieldNumber, facts.grant_event);
    wire.Integer(Out::kNoticeEventFieldNumber, facts.notice_event);
    wire.Integer(Out::kEndEventFieldNumber, facts.end_event);
    wire.Integer(Out::kFailuresFieldNumber, facts.failures);
    wire.Integer(Out::kStartedAfterFieldNumber, facts.started_after);
    wire.Integer(Out::kReportedAfterFieldNumber, facts.reported_after);
    wire.Integer(Out::kGivenUpFieldNumber, facts.given_up);
    wire.Integer(Out::kTimedByNodeFieldNumber, facts.timed_by_node);
    if (facts.terms.get() != nullptr)
      wire.Nested(Out::kTermsFieldNumber, [&] { EncodeTerms(*facts.terms.get(), wire); });
    if (facts.heavy.get() != nullptr) EncodeHeavy(*facts.heavy.get(), wire);
    if (facts.report.get() == nullptr && facts.notice.get() == nullptr) return;
    Out rest;
    if (const NodeReport* const report = facts.report.get()) {
      if (report->use != Use()) ToProto(report->use, *rest.mutable_use());
      rest.set_signal(report->signal);
      rest.set_complaint(report->complaint);
    }
    if (facts.notice.get() != nullptr) FillNotice(*facts.notice.get(), *rest.mutable_notice());
    wire.Merge(rest);
  });
}

void RecordUsage(const Allocation& allocation, const Changes& changes, Wire& wire) {
  if (allocation.facts.reason == EndReason::kNotStarted) return;
  WritePut(wire, {RecordKind::kUsage, Number(allocation.facts.id)}, [&] {
    EncodeUsage(allocation, wire);
    const AllocationFacts& facts = allocation.facts;
    if (!facts.has_failed()) return;
    using Out = store::v1::PrivateUsage;
    wire.Integer(Out::kIsLastFieldNumber,
                 facts.given_up || std::cmp_greater_equal(facts.failures,
                                                          allocation.request->spec.array.retries));
    if (const auto output = changes.last_outputs.find(facts.id);
        output != changes.last_outputs.end())
      wire.Text(Out::kLastOutputFieldNumber, output->second);
  });
}

void RecordStint(const Stint& stint, absl::Time now, Wire& wire) {
  const AllocationFacts& facts = stint.allocation->facts;
  RecordAllocation(facts, wire);
  WritePut(wire,
           {RecordKind::kUsage, Number(facts.id), 1,
            static_cast<uint64_t>(absl::ToUnixNanos(stint.from))},
           [&] { EncodeUsage(stint, now, wire); });
}

void RecordProgress(const Request& request, Wire& wire) {
  using Out = store::v1::Progress;
  WritePut(wire, {RecordKind::kProgress, Number(request.app->id()), request.ordinal}, [&] {
    wire.Integer(Out::kNumberFieldNumber, request.spec.number);
    wire.Integer(Out::kNextIndexFieldNumber, request.progress.next_index);
    wire.Integer(Out::kFinishedFieldNumber, request.progress.finished);
    wire.Integer(Out::kFailedFieldNumber, request.progress.failed);
    wire.Integer(Out::kLastEventFieldNumber, request.app->events.last());
    wire.Integer(Out::kPreemptedFieldNumber, request.progress.preempted);
    wire.Integer(Out::kCancelledFieldNumber, request.progress.cancelled);
    if (request.asked != request.app->facts.submitted)
      wire.Fixed64(Out::kAskedFieldNumber, absl::ToUnixNanos(request.asked));
  });
}

void RecordCounters(const CoreView& view, Wire& wire) {
  using Out = store::v1::Counters;
  WritePut(wire, {RecordKind::kCounters}, [&] {
    wire.Integer(Out::kClockFieldNumber, absl::ToUnixNanos(view.now));
    wire.Integer(Out::kLastAppFieldNumber, view.apps.last_id());
    wire.Integer(Out::kLastAllocationFieldNumber, view.allocations.last_id());
    wire.Integer(Out::kLastNodeFieldNumber, view.nodes.last_id());
  });
}

void RecordKinds(const KindTable& kinds, Wire& wire) {
  store::v1::Kinds stored;
  for (Kind kind = 0; kind < kinds.size(); ++kind)
    (*stored.mutable_in_bytes())[kinds.name(kind)] = kinds.unit(kind) == Unit::kBytes;
  WritePut(wire, {RecordKind::kKinds}, [&] { wire.Merge(stored); });
}

void RecordForgotten(const Forgotten& forgotten, Wire& wire) {
  for (const AllocationId id : forgotten.allocations)
    WriteDelete(wire, {RecordKind::kAllocation, Number(id)});
  for (const uint64_t id : forgotten.environments)
    WriteDelete(wire, {RecordKind::kEnvironment, id});
  for (const NodeId id : forgotten.nodes) WriteDelete(wire, {RecordKind::kNode, Number(id)});
  for (const std::string& path : forgotten.pasts)
    WriteDelete(wire, {RecordKind::kPastUsage, Fingerprint(path)});
  for (const auto& [id, requests] : forgotten.apps) {
    WriteDelete(wire, {RecordKind::kApp, Number(id)});
    for (uint32_t ordinal = 0; ordinal < requests; ++ordinal) {
      WriteDelete(wire, {RecordKind::kRequest, Number(id), ordinal});
      WriteDelete(wire, {RecordKind::kProgress, Number(id), ordinal});
    }
  }
}

}  // namespace

void Recorder::Record(const CoreView& view, std::string& records) {
  const Changes& changes = view.changes;
  const size_t size_before = records.size();
  for (const Node* const node : changes.nodes) RecordNode(node->facts, records);
  for (const App* const app : changes.apps) RecordApp(app->facts, records);
  for (const auto& [id, environment] : changes.environments)
    RecordEnvironment(id, environment, records);
  for (const Request* const request : changes.request_specs) RecordSpec(*request, records);
  for (const Rerun& rerun : changes.reruns) RecordRerun(rerun, records);
  for (const LagFacts& lag : view.ledger.changed_lags()) RecordLag(lag, records);
  for (const std::string& name : changes.bookings) RecordBooking(view, name, records);
  for (const App* const app : changes.retired) RecordEndedApp(view, *app, records);

  Wire wire(records);
  for (const Request* const request : changes.requests) RecordProgress(*request, wire);
  for (const AllocationFacts& facts : changes.allocations) {
    RecordAllocation(facts, wire);
    if (facts.state == AllocationState::kEnded)
      RecordUsage(*view.allocations.Find(facts.id), changes, wire);
  }
  for (const Stint& stint : changes.stints) RecordStint(stint, view.now, wire);
  for (const Queue* const queue : view.ledger.changed_pasts()) RecordPast(*queue, wire);
  if (wire.size() == size_before) {
    Wire held(deletes_);
    RecordForgotten(changes.forgotten, held);
    return;
  }
  RecordCounters(view, wire);
  if (std::exchange(recorded_kinds_, view.kinds.size()) != view.kinds.size())
    RecordKinds(view.kinds, wire);
  wire.Bytes(deletes_);
  deletes_.clear();
  RecordForgotten(changes.forgotten, wire);
}

}  // namespace fairshare
