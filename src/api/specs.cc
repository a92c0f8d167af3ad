#include "api/specs.h"

#include "base/duration.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/commands/checks.h"

namespace fairshare {

namespace {

Selector SelectorOf(const ProtoSelector& terms) {
  Selector selector;
  for (const auto& [key, values] : terms)
    selector[key].assign(values.values().begin(), values.values().end());
  return selector;
}

}  // namespace

void ToProto(const Selector& selector, ProtoSelector& out) {
  for (const auto& [key, values] : selector)
    out[key].mutable_values()->Assign(values.begin(), values.end());
}

void ToProto(const std::vector<PortRange>& ports,
             google::protobuf::RepeatedPtrField<v1::PortRange>& out) {
  for (const PortRange range : ports) {
    v1::PortRange& added = *out.Add();
    added.set_first(range.first);
    added.set_last(range.last);
  }
}

void ToProto(const VolumeSpec& volume, v1::Volume& out) {
  out.set_name(volume.name);
  out.set_size(volume.bytes);
  out.set_shared(volume.shared);
}

void ToProto(const Command& command, v1::Command& out) {
  out.mutable_arguments()->Assign(command.arguments.begin(), command.arguments.end());
  CopyMap(command.environment.variables(), *out.mutable_environment());
  out.set_directory(command.directory);
  out.set_output(command.output);
  if (command.umask) out.set_umask(*command.umask);
  out.set_output_is_default(command.output_is_default);
  out.set_merges_streams(command.merges_streams);
  out.set_environment_digest(command.erased_digest);
}

void ToProto(const RequestSpec& request, v1::Request& out) {
  out.set_name(request.name);
  if (request.mode == RequestMode::kKeep) {
    out.set_keep(request.number);
  } else {
    out.set_count(request.number);
  }
  CopyMap(request.resources, *out.mutable_resources());
  ToProto(request.selector, *out.mutable_selector());
  if (request.command != nullptr) ToProto(*request.command, *out.mutable_command());
  if (request.time_limit) out.set_time_limit_seconds(absl::ToDoubleSeconds(*request.time_limit));
  out.set_driver(request.driver);
  out.set_requeue(static_cast<v1::Requeue>(request.requeue));
  out.set_max_parallel(request.array.max_parallel);
  out.set_retries(request.array.retries);
  out.mutable_indexes()->Assign(request.array.indexes.begin(), request.array.indexes.end());
  const Placement& placement = request.placement;
  out.set_gang(placement.gang);
  out.set_same_label(placement.same_label);
  out.set_spread(placement.spread);
  ToProto(placement.prefer, *out.mutable_prefer());
  if (placement.prefer_for)
    out.set_prefer_for_seconds(absl::ToDoubleSeconds(*placement.prefer_for));
  out.set_ports(placement.ports);
  out.mutable_volumes()->Assign(placement.volumes.begin(), placement.volumes.end());
}

void ToProto(const AppSpec& app, v1::SubmitAppRequest& out) {
  const AppSettings& settings = app.settings;
  out.set_name(settings.name);
  out.set_queue(app.queue);
  for (const RequestSpec& request : app.requests) ToProto(request, *out.add_requests());
  out.set_retry_key(settings.retry_key);
  out.set_user(settings.user);
  out.mutable_groups()->Assign(settings.groups.begin(), settings.groups.end());
  CopyMap(settings.labels, *out.mutable_labels());
  out.set_priority(settings.priority);
  out.set_weight(settings.weight);
  if (settings.lease) out.set_lease_seconds(absl::ToDoubleSeconds(*settings.lease));
}

void ToProto(const NodeSpec& node, v1::NodeRegistration& out) { CopyWholeNodeSpec(node, out); }

absl::StatusOr<RequestSpec> FromProto(const v1::Request& request) {
  RequestSpec spec{.name = request.name(), .resources = ToMap(request.resources())};
  spec.driver = request.driver();
  if (!v1::Requeue_IsValid(request.requeue()))
    return Invalid("requeue has the unknown value ", request.requeue());
  spec.requeue = static_cast<Requeue>(request.requeue());
  if (request.has_time_limit_seconds()) {
    const absl::StatusOr<absl::Duration> limit = DurationFromSeconds(request.time_limit_seconds());
    if (!limit.ok()) return Within("time_limit_seconds", limit.status());
    spec.time_limit = *limit;
  }
  spec.array = {request.max_parallel(),
                request.retries(),
                {request.indexes().begin(), request.indexes().end()}};
  if (!request.indexes().empty()) spec.number = request.indexes_size();
  if (request.has_count()) spec.number = request.count();
  if (request.has_keep()) {
    spec.mode = RequestMode::kKeep;
    spec.number = request.keep();
  }
  spec.selector = SelectorOf(request.selector());
  spec.placement = {.gang = request.gang(),
                    .same_label = request.same_label(),
                    .spread = request.spread(),
                    .prefer = SelectorOf(request.prefer()),
                    .ports = request.ports(),
                    .volumes = {request.volumes().begin(), request.volumes().end()}};
  if (request.has_prefer_for_seconds()) {
    const absl::StatusOr<absl::Duration> wait = DurationFromSeconds(request.prefer_for_seconds());
    if (!wait.ok()) return Within("prefer_for_seconds", wait.status());
    spec.placement.prefer_for = *wait;
  }
  if (request.has_command()) {
    const v1::Command& command = request.command();
    spec.command = std::make_shared<const Command>(
        Command{.arguments = {command.arguments().begin(), command.arguments().end()},
                .environment = Environment(ToMap(command.environment())),
                .directory = command.directory(),
                .output = command.output(),
                .umask = command.has_umask() ? std::optional(command.umask()) : std::nullopt,
                .output_is_default = command.output_is_default(),
                .merges_streams = command.merges_streams(),
                .erased_digest = command.environment_digest()});
  }
  return spec;
}

absl::StatusOr<AppSpec> FromProto(const v1::SubmitAppRequest& submit) {
  AppSpec app{.settings = {.name = submit.name(),
                           .user = submit.user(),
                           .groups = {submit.groups().begin(), submit.groups().end()},
                           .retry_key = submit.retry_key(),
                           .labels = ToMap(submit.labels()),
                           .priority = submit.priority(),
                           .weight = submit.has_weight() ? submit.weight() : 1},
              .queue = submit.queue()};
  if (submit.has_lease_seconds()) {
    const absl::StatusOr<absl::Duration> lease = DurationFromSeconds(submit.lease_seconds());
    if (!lease.ok()) return Within("lease_seconds", lease.status());
    app.settings.lease = *lease;
  }
  if (std::cmp_greater(submit.requests_size(), limits::kRequestsPerApp)) return TooManyRequests();
  for (const v1::Request& request : submit.requests()) {
    RequestSpec& spec = app.requests.emplace_back();
    ASSIGN_OR_RETURN(spec, FromProto(request));
    if (spec.name.empty()) spec.name = DefaultRequestName(app.requests.size() - 1);
  }
  return app;
}

absl::StatusOr<AppUpdate> FromProto(const v1::UpdateAppRequest& update) {
  AppUpdate result{.app = AppId{update.app_id()}, .epoch = update.epoch()};
  if (std::cmp_greater(update.requests_size(), limits::kRequestsPerApp)) return TooManyRequests();
  for (const v1::Request& request : update.requests()) {
    if (request.number_case() == v1::Request::NUMBER_NOT_SET) {
      return Invalid("request ", Quoted(request.name()), ": give its count or keep");
    }
    ASSIGN_OR_RETURN(result.requests.emplace_back(), FromProto(request));
  }
  if (update.has_priority()) result.priority = update.priority();
  if (update.has_weight()) result.weight = update.weight();
  for (const uint64_t id : update.release()) result.releases.push_back(AllocationId{id});
  return result;
}

Registration FromProto(const v1::NodeRegistration& node) {
  Registration registration{.node = NodeSpecOf(node),
                            .sequence = node.sequence(),
                            .order_cursor = AllocationId{node.order_cursor()}};
  for (const v1::RunningAllocation& running : node.running()) {
    registration.running.push_back({AllocationId{running.allocation_id()},
                                    ToMap(running.resources()),
                                    {running.devices().begin(), running.devices().end()},
                                    {running.ports().begin(), running.ports().end()}});
  }
  FromProto(node.exits(), registration.exits);
  return registration;
}

void FromProto(const google::protobuf::RepeatedPtrField<v1::Exit>& exits, std::vector<Exit>& out) {
  out.clear();
  const auto duration = [](bool is_given, double seconds) -> std::optional<absl::Duration> {
    if (!is_given) return std::nullopt;
    const absl::StatusOr<absl::Duration> length = DurationFromSeconds(seconds);
    return length.ok() ? std::optional(*length) : std::nullopt;
  };
  for (const v1::Exit& exit : exits) {
    out.push_back({.allocation = AllocationId{exit.allocation_id()},
                   .code = exit.exit_code(),
                   .interrupted = exit.interrupted(),
                   .at_shutdown = exit.at_shutdown(),
                   .stopped = exit.stopped(),
                   .timed_out = exit.timed_out(),
                   .never_started = exit.never_started(),
                   .ran = duration(exit.has_ran_seconds(), exit.ran_seconds()),
                   .ended_ago = duration(exit.has_ended_seconds_ago(), exit.ended_seconds_ago()),
                   .refusal = exit.refusal()});
  }
}

}  // namespace fairshare
