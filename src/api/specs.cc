#include "api/specs.h"

#include <cmath>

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

absl::StatusOr<std::shared_ptr<const Command>> CommandOf(const v1::Command& command) {
  if (!v1::Input_IsValid(command.input()))
    return Invalid("input has the unknown value ", command.input());
  const absl::StatusOr<absl::Duration> before =
      DurationFromSeconds(command.warning().seconds_before());
  RETURN_IF_ERROR(Within("seconds_before", before.status()));
  return std::make_shared<const Command>(
      Command{.arguments = {command.arguments().begin(), command.arguments().end()},
              .environment = Environment(ToMap(command.environment())),
              .directory = command.directory(),
              .output = command.output(),
              .umask = command.has_umask() ? std::optional(command.umask()) : std::nullopt,
              .output_is_default = command.output_is_default(),
              .merges_streams = command.merges_streams(),
              .erased_digest = command.environment_digest(),
              .script = command.script(),
              .image = command.image(),
              .error = command.error(),
              .environment_patterns = ToMap(command.environment_patterns()),
              .warning = {command.warning().signal(), *before, command.warning().to_steps()},
              .input = static_cast<Input>(command.input()),
              .truncates_output = command.truncates_output(),
              .first_only = command.first_only(),
              .no_mpi = command.no_mpi(),
              .external = command.external(),
              .stop_note = command.stop_note()});
}

// Only the core says which request continues which.
absl::StatusOr<RequestSpec> AskedFor(const v1::Request& request) {
  ASSIGN_OR_RETURN(RequestSpec spec, FromProto(request));
  spec.array.continues.clear();
  return spec;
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
  CopyMap(command.environment, *out.mutable_environment());
  out.set_directory(command.directory);
  out.set_output(command.output);
  if (command.umask) out.set_umask(*command.umask);
  out.set_output_is_default(command.output_is_default);
  out.set_merges_streams(command.merges_streams);
  out.set_environment_digest(command.erased_digest);
  out.set_script(command.script);
  out.set_image(command.image);
  out.set_error(command.error);
  out.set_truncates_output(command.truncates_output);
  CopyMap(command.environment_patterns, *out.mutable_environment_patterns());
  out.set_input(static_cast<v1::Input>(command.input));
  out.set_first_only(command.first_only);
  out.set_no_mpi(command.no_mpi);
  out.set_external(command.external);
  out.set_stop_note(command.stop_note);
  if (command.warning.signal == 0) return;
  v1::Warning& warning = *out.mutable_warning();
  warning.set_signal(command.warning.signal);
  warning.set_seconds_before(absl::ToDoubleSeconds(command.warning.before));
  warning.set_to_steps(command.warning.to_steps);
}

void ToProto(const Dependency& dependency, v1::Dependency& out) {
  out.set_app_id(Number(dependency.app));
  out.set_condition(static_cast<v1::Condition>(dependency.condition));
  if (dependency.index) out.set_index(*dependency.index);
  out.set_by_index(dependency.by_index);
}

void ToProto(const Booking& booking, v1::Booking& out) {
  out.set_name(booking.name);
  ToProto(booking.selector, *out.mutable_selector());
  out.set_from(UnixSeconds(booking.from));
  out.set_until(UnixSeconds(booking.until));
  out.set_queue(booking.queue);
  out.set_stops_running(booking.stops_running);
}

void ToProto(const Use& use, v1::Use& out) {
  if (use.peak_memory >= 0) out.set_peak_memory(use.peak_memory);
  if (use.cpu_seconds >= 0) out.set_cpu_seconds(use.cpu_seconds);
  if (use.gpu_utilization >= 0) out.set_gpu_utilization(use.gpu_utilization);
  if (use.peak_gpu_memory >= 0) out.set_peak_gpu_memory(use.peak_gpu_memory);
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
  out.set_one_per_node(placement.one_per_node);
  out.set_continues(request.array.continues);
  out.set_running_on(request.running_on);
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
  for (const Dependency& dependency : app.start.after) ToProto(dependency, *out.add_after());
  if (app.start.begin) out.set_begin(UnixSeconds(*app.start.begin));
  out.set_held(app.start.held != HeldBy::kNobody);
  out.set_singleton(app.singleton);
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
                {request.indexes().begin(), request.indexes().end()},
                request.continues()};
  spec.running_on = request.running_on();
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
                    .volumes = {request.volumes().begin(), request.volumes().end()},
                    .one_per_node = request.one_per_node()};
  if (request.has_prefer_for_seconds()) {
    const absl::StatusOr<absl::Duration> wait = DurationFromSeconds(request.prefer_for_seconds());
    if (!wait.ok()) return Within("prefer_for_seconds", wait.status());
    spec.placement.prefer_for = *wait;
  }
  if (request.has_command()) {
    ASSIGN_OR_RETURN(spec.command, CommandOf(request.command()));
  }
  return spec;
}

absl::StatusOr<Dependency> FromProto(const v1::Dependency& dependency) {
  if (!v1::Condition_IsValid(dependency.condition()))
    return Invalid("condition has the unknown value ", dependency.condition());
  return Dependency{AppId{dependency.app_id()}, static_cast<Condition>(dependency.condition()),
                    dependency.has_index() ? std::optional(dependency.index()) : std::nullopt,
                    dependency.by_index()};
}

absl::StatusOr<Booking> FromProto(const v1::Booking& booking) {
  ASSIGN_OR_RETURN(const absl::Time from, TimeFromSeconds("from", booking.from()));
  ASSIGN_OR_RETURN(const absl::Time until, TimeFromSeconds("until", booking.until()));
  return Booking{booking.name(),  SelectorOf(booking.selector()), from, until,
                 booking.queue(), booking.stops_running()};
}

Use FromProto(const v1::Use& use) {
  const auto known = [](bool is_given, double value) {
    return is_given && value >= 0 && std::isfinite(value) ? value : -1;
  };
  return {known(use.has_peak_memory(), use.peak_memory()),
          known(use.has_cpu_seconds(), use.cpu_seconds()),
          known(use.has_gpu_utilization(), use.gpu_utilization()),
          known(use.has_peak_gpu_memory(), use.peak_gpu_memory())};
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
    ASSIGN_OR_RETURN(spec, AskedFor(request));
    if (spec.name.empty()) spec.name = DefaultRequestName(app.requests.size() - 1);
  }
  for (const v1::Dependency& dependency : submit.after()) {
    ASSIGN_OR_RETURN(app.start.after.emplace_back(), FromProto(dependency));
  }
  if (submit.has_begin()) {
    ASSIGN_OR_RETURN(app.start.begin, TimeFromSeconds("begin", submit.begin()));
  }
  app.singleton = submit.singleton();
  if (submit.held()) app.start.held = HeldBy::kUser;
  return app;
}

absl::StatusOr<AppUpdate> FromProto(const v1::UpdateAppRequest& update) {
  AppUpdate result{.app = AppId{update.app_id()}, .epoch = update.epoch()};
  if (std::cmp_greater(update.requests_size(), limits::kRequestsPerApp)) return TooManyRequests();
  for (const v1::Request& request : update.requests()) {
    if (request.number_case() == v1::Request::NUMBER_NOT_SET) {
      return Invalid("request ", Quoted(request.name()), ": give its count or keep");
    }
    ASSIGN_OR_RETURN(result.requests.emplace_back(), AskedFor(request));
  }
  if (update.has_held()) result.held = update.held();
  if (update.has_begin()) {
    ASSIGN_OR_RETURN(result.begin, TimeFromSeconds("begin", update.begin()));
  }
  result.resources = ToMap(update.resources());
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
                   .refusal = exit.refusal(),
                   .use = exit.has_use() ? FromProto(exit.use()) : Use(),
                   .signal = exit.signal(),
                   .complaint = exit.complaint(),
                   .last_output = exit.last_output()});
  }
}

}  // namespace fairshare
