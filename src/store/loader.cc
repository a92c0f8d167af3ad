#include "store/loader.h"

#include "absl/container/flat_hash_map.h"
#include "api/specs.h"
#include "base/status.h"
#include "scheduler/commands/fact_checks.h"
#include "scheduler/commands/node_checks.h"

namespace fairshare {
namespace {

CopyOnWrite<HeavyResources> HeavyOf(const store::v1::Allocation& allocation) {
  CopyOnWrite<HeavyResources> heavy;
  for (const auto& [id, thousandths] : allocation.devices())
    heavy.Write().devices[id] = thousandths;
  for (const v1::PortRange& range : allocation.ports())
    heavy.Write().ports.Add({range.first(), range.last()});
  for (const v1::Volume& volume : allocation.volumes())
    heavy.Write().volumes[volume.name()] = {
        .bytes = volume.size(), .holders = 1, .shared = volume.shared()};
  return heavy;
}

CopyOnWrite<Notice> NoticeOf(const store::v1::Allocation& allocation) {
  CopyOnWrite<Notice> notice;
  if (!allocation.has_notice()) return notice;
  const store::v1::Notice& stored = allocation.notice();
  notice.Write() = {.reason = static_cast<EndReason>(stored.reason()),
                    .deadline = absl::FromUnixNanos(stored.deadline()),
                    .claimant = AppId{stored.claimant()},
                    .claimant_name = stored.claimant_name(),
                    .claimant_queue = stored.claimant_queue(),
                    .trigger = static_cast<Trigger>(stored.trigger()),
                    .events = {stored.events().begin(), stored.events().end()}};
  return notice;
}

CopyOnWrite<Terms> TermsOf(const store::v1::Allocation& allocation) {
  CopyOnWrite<Terms> terms;
  if (!allocation.has_terms()) return terms;
  const store::v1::Terms& stored = allocation.terms();
  terms.Write() = {stored.turn_of_leaf(), stored.turn_of_user(), AppId{stored.holder()}};
  if (stored.holder() != 0) terms.Write().gone_by = absl::FromUnixNanos(stored.gone_by());
  if (stored.has_moved()) terms.Write().moved = absl::FromUnixNanos(stored.moved());
  terms.Write().models = ToMap(stored.models());
  return terms;
}

CopyOnWrite<NodeReport> ReportOf(const store::v1::Allocation& allocation) {
  CopyOnWrite<NodeReport> report;
  if (allocation.has_use() || allocation.signal() != 0 || !allocation.complaint().empty())
    report.Write() = {FromProto(allocation.use()), allocation.signal(), allocation.complaint()};
  return report;
}

class Loader {
 public:
  absl::Status Take(const RecordKey& key, absl::string_view value) {
    switch (key.kind) {
      case RecordKind::kCounters:
        return Parse<store::v1::Counters>(key, value);
      case RecordKind::kKinds:
        return Parse<store::v1::Kinds>(key, value);
      case RecordKind::kNode:
        return Parse<store::v1::Node>(key, value);
      case RecordKind::kApp:
        return Parse<store::v1::App>(key, value);
      case RecordKind::kRequest:
        return ParseRequest(key, value);
      case RecordKind::kProgress:
        return Parse<store::v1::Progress>(key, value);
      case RecordKind::kRerun:
        return Parse<store::v1::Rerun>(key, value);
      case RecordKind::kAllocation:
        return Parse<store::v1::Allocation>(key, value);
      case RecordKind::kUsage:
      case RecordKind::kEndedApp:
      case RecordKind::kEvent:
        return absl::OkStatus();
      case RecordKind::kBooking:
        return Parse<v1::Booking>(key, value);
      case RecordKind::kPastUsage:
        return Parse<store::v1::PastUsage>(key, value);
      case RecordKind::kLag:
        return Parse<store::v1::Lag>(key, value);
      case RecordKind::kBackupMark:
        stored_.is_backup = true;
        return absl::OkStatus();
      case RecordKind::kEnvironment:
        return Parse<store::v1::Environment>(key, value);
      case RecordKind::kPerson:
        return Parse<store::v1::Person>(key, value);
      case RecordKind::kSigningKey:
        return Parse<store::v1::SigningKey>(key, value);
      case RecordKind::kQueueFile:
        return Parse<store::v1::QueueFile>(key, value);
      case RecordKind::kToken:
        return Parse<store::v1::Token>(key, value);
    }
    return WrongState("the store has records of kind ", static_cast<int>(key.kind),
                      ", from a newer release; use that release");
  }

  absl::StatusOr<Stored> Finish() && {
    for (RequestFacts& request : facts().requests) {
      const auto found = progress_.find({request.app, request.ordinal});
      if (found == progress_.end()) {
        return absl::DataLossError(absl::StrCat("the store is damaged: a request of app ",
                                                Number(request.app), " is incomplete"));
      }
      const store::v1::Progress& progress = found->second;
      request.spec.number = progress.number();
      request.progress = {progress.next_index(), progress.finished(), progress.failed(),
                          progress.preempted(), progress.cancelled()};
      request.last_event = progress.last_event();
      if (progress.has_asked()) request.asked = absl::FromUnixNanos(progress.asked());
      if (request.environment_id != 0) RETURN_IF_ERROR(AddEnvironment(request));
    }
    return std::move(stored_);
  }

 private:
  Facts& facts() { return stored_.facts; }

  absl::Status AddEnvironment(RequestFacts& request) const {
    const auto found = environments_.find(request.environment_id);
    if (found == environments_.end() || request.spec.command == nullptr)
      return DamagedFact("a request of app", Number(request.app), "has lost its environment");
    Command command = *request.spec.command;
    command.environment = found->second;
    request.spec.command = std::make_shared<const Command>(std::move(command));
    return absl::OkStatus();
  }

  template <typename Message>
  absl::Status Parse(const RecordKey& key, absl::string_view value) {
    Message message;
    if (!message.ParseFromArray(value.data(), static_cast<int>(value.size()))) {
      return absl::DataLossError(
          absl::StrCat("the store is damaged: a record is not a ", message.GetTypeName()));
    }
    if constexpr (std::is_same_v<Message, store::v1::Allocation>) {
      for (const v1::PortRange& range : message.ports()) {
        if (!CheckPortRange({range.first(), range.last()}).ok())
          return DamagedFact("allocation", key.id, "has ports that cannot be");
      }
    }
    if constexpr (std::is_void_v<decltype(Add(key, message))>) {
      Add(key, message);
      return absl::OkStatus();
    } else {
      return Within("the store is damaged", Add(key, message));
    }
  }

  absl::Status Add(const RecordKey& /*key*/, const v1::Booking& booking) {
    ASSIGN_OR_RETURN(facts().bookings.emplace_back(), FromProto(booking));
    return absl::OkStatus();
  }

  void Add(const RecordKey& /*key*/, const store::v1::Counters& counters) {
    facts().clock = absl::FromUnixNanos(counters.clock());
    facts().last_app = AppId{counters.last_app()};
    facts().last_allocation = AllocationId{counters.last_allocation()};
    facts().last_node = NodeId{counters.last_node()};
  }

  void Add(const RecordKey& /*key*/, const store::v1::Kinds& kinds) {
    for (const auto& [name, in_bytes] : kinds.in_bytes())
      facts().kinds[name] = in_bytes ? Unit::kBytes : Unit::kCount;
  }

  void Add(const RecordKey& key, const store::v1::Node& node) {
    NodeFacts& added = facts().nodes.emplace_back(NodeFacts{.id = NodeId{key.id},
                                                            .spec = NodeSpecOf(node),
                                                            .lost = node.lost(),
                                                            .removed = node.removed()});
    if (!node.has_drain_reason()) return;
    added.drain = {node.drain_reason(), node.has_drain_deadline()
                                            ? absl::FromUnixNanos(node.drain_deadline())
                                            : absl::InfiniteFuture()};
  }

  absl::Status Add(const RecordKey& key, const store::v1::App& app) {
    AppFacts& added = facts().apps.emplace_back(
        AppFacts{.id = AppId{key.id},
                 .outcome = static_cast<AppOutcome>(app.outcome()),
                 .settings = {.name = app.name(),
                              .user = app.user(),
                              .groups = {app.groups().begin(), app.groups().end()},
                              .retry_key = app.retry_key(),
                              .labels = ToMap(app.labels()),
                              .priority = app.priority(),
                              .weight = app.weight(),
                              .from_admin = app.from_admin(),
                              .promoted = app.promoted()},
                 .queue = app.queue(),
                 .in_created_queue = app.in_created_queue(),
                 .barred = app.barred(),
                 .epoch = app.epoch(),
                 .attach_key = app.attach_key(),
                 .submitted = absl::FromUnixNanos(app.submitted())});
    added.fingerprint = app.fingerprint();
    if (app.has_lease()) added.settings.lease = absl::Nanoseconds(app.lease());
    if (app.has_started()) added.started = absl::FromUnixNanos(app.started());
    if (app.has_ended()) added.ended = absl::FromUnixNanos(app.ended());
    for (const v1::Dependency& dependency : app.after()) {
      ASSIGN_OR_RETURN(added.start.after.emplace_back(), FromProto(dependency));
    }
    if (app.has_begin()) added.start.begin = absl::FromUnixNanos(app.begin());
    added.start.held =
        static_cast<HeldBy>(std::min(app.held(), static_cast<uint32_t>(HeldBy::kAdmin)));
    added.cancellation = app.cancellation();
    return absl::OkStatus();
  }

  absl::Status ParseRequest(const RecordKey& key, absl::string_view value) {
    v1::Request request;
    store::v1::RequestLinks links;
    if (!request.ParseFromArray(value.data(), static_cast<int>(value.size())) ||
        !links.ParseFromArray(value.data(), static_cast<int>(value.size())))
      return absl::DataLossError("the store is damaged: a request cannot be read");
    ASSIGN_OR_RETURN(RequestSpec spec, FromProto(request));
    facts().requests.push_back({.app = AppId{key.id},
                                .ordinal = key.ordinal,
                                .spec = std::move(spec),
                                .environment_id = links.environment()});
    return absl::OkStatus();
  }

  void Add(const RecordKey& /*key*/, const store::v1::PastUsage& past) {
    facts().pasts[past.path()] = {past.share(), absl::FromUnixNanos(past.at())};
  }

  void Add(const RecordKey& /*key*/, const store::v1::Lag& lag) {
    facts().lags.push_back({lag.parent(), lag.name(), ToMap(lag.owed())});
  }

  void Add(const RecordKey& key, const store::v1::Progress& progress) {
    progress_[{AppId{key.id}, key.ordinal}] = progress;
  }

  void Add(const RecordKey& key, const store::v1::Rerun& rerun) {
    facts().reruns.push_back({AppId{key.id},
                              key.ordinal,
                              static_cast<int64_t>(key.index),
                              {rerun.attempt(), rerun.failures()},
                              rerun.skipped(),
                              rerun.blocked()});
  }

  void Add(const RecordKey& key, const store::v1::Allocation& allocation) {
    AllocationState state =
        allocation.notice_event() != 0 ? AllocationState::kStopping : AllocationState::kRunning;
    if (allocation.end_event() != 0) state = AllocationState::kEnded;
    facts().allocations.push_back({.id = AllocationId{key.id},
                                   .app = AppId{allocation.app()},
                                   .node = NodeId{allocation.node()},
                                   .request = allocation.request(),
                                   .attempt = allocation.attempt(),
                                   .failures = allocation.failures(),
                                   .index = allocation.index(),
                                   .state = state,
                                   .reason = static_cast<EndReason>(allocation.reason()),
                                   .given_up = allocation.given_up(),
                                   .timed_by_node = allocation.timed_by_node(),
                                   .exit_code = allocation.exit_code(),
                                   .granted = absl::FromUnixNanos(allocation.granted()),
                                   .ended = absl::FromUnixNanos(allocation.ended()),
                                   .started_after = allocation.started_after(),
                                   .reported_after = allocation.reported_after(),
                                   .grant_event = allocation.grant_event(),
                                   .notice_event = allocation.notice_event(),
                                   .end_event = allocation.end_event(),
                                   .heavy = HeavyOf(allocation),
                                   .notice = NoticeOf(allocation),
                                   .terms = TermsOf(allocation),
                                   .report = ReportOf(allocation)});
  }

  void Add(const RecordKey& /*key*/, const store::v1::Token& token) {
    stored_.tokens.push_back(token);
  }

  void Add(const RecordKey& /*key*/, const store::v1::Person& person) {
    stored_.people.push_back(person);
  }

  void Add(const RecordKey& key, const store::v1::Environment& environment) {
    environments_[key.id] = Environment(ToMap(environment.variables()));
  }

  void Add(const RecordKey& /*key*/, const store::v1::SigningKey& signing) {
    stored_.signing_key = signing.key();
  }

  void Add(const RecordKey& /*key*/, const store::v1::QueueFile& file) {
    stored_.queue_file = file;
  }

  Stored stored_;
  absl::flat_hash_map<uint64_t, Environment> environments_;
  absl::flat_hash_map<std::pair<AppId, uint32_t>, store::v1::Progress> progress_;
};

}  // namespace

absl::StatusOr<Stored> ReadStored(absl::FunctionRef<absl::Status(Journal::RecordVisitor)> read) {
  Loader loader;
  RETURN_IF_ERROR(
      read([&](const RecordKey& key, absl::string_view value) { return loader.Take(key, value); }));
  return std::move(loader).Finish();
}

absl::StatusOr<Stored> LoadStored(Journal& journal) {
  return ReadStored([&](Journal::RecordVisitor take) { return journal.Load(take); });
}

}  // namespace fairshare
