#include "api/specs.h"

#include "base/duration.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/lifecycle/checks.h"

namespace fairshare {

void ToProto(const Command& command, v1::Command& out) {
  out.mutable_arguments()->Assign(command.arguments.begin(), command.arguments.end());
  CopyMap(command.environment, *out.mutable_environment());
  out.set_directory(command.directory);
}

void ToProto(const RequestSpec& request, v1::Request& out) {
  out.set_name(request.name);
  if (request.mode == RequestMode::kKeep) {
    out.set_keep(request.number);
  } else {
    out.set_count(request.number);
  }
  CopyMap(request.resources, *out.mutable_resources());
  for (const auto& [key, values] : request.selector) {
    (*out.mutable_selector())[key].mutable_values()->Assign(values.begin(), values.end());
  }
  if (request.command != nullptr) ToProto(*request.command, *out.mutable_command());
  if (request.time_limit) out.set_time_limit_seconds(absl::ToDoubleSeconds(*request.time_limit));
  out.set_driver(request.driver);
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

void ToProto(const NodeSpec& node, v1::NodeRegistration& out) {
  out.set_name(node.name);
  CopyMap(node.capacity, *out.mutable_capacity());
  CopyMap(node.labels, *out.mutable_labels());
  out.set_address(node.address);
  out.set_boot_id(node.boot_id);
}

absl::StatusOr<RequestSpec> FromProto(const v1::Request& request) {
  RequestSpec spec{.name = request.name(), .resources = ToMap(request.resources())};
  spec.driver = request.driver();
  if (request.has_time_limit_seconds()) {
    const absl::StatusOr<absl::Duration> limit = DurationFromSeconds(request.time_limit_seconds());
    if (!limit.ok()) return Within("time_limit_seconds", limit.status());
    spec.time_limit = *limit;
  }
  if (request.has_count()) spec.number = request.count();
  if (request.has_keep()) {
    spec.mode = RequestMode::kKeep;
    spec.number = request.keep();
  }
  for (const auto& [key, values] : request.selector()) {
    spec.selector[key].assign(values.values().begin(), values.values().end());
  }
  if (request.has_command()) {
    const v1::Command& command = request.command();
    spec.command = std::make_shared<const Command>(
        Command{.arguments = {command.arguments().begin(), command.arguments().end()},
                .environment = ToMap(command.environment()),
                .directory = command.directory()});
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
  Registration registration{.node = {.name = node.name(),
                                     .address = node.address(),
                                     .boot_id = node.boot_id(),
                                     .capacity = ToMap(node.capacity()),
                                     .labels = ToMap(node.labels())},
                            .sequence = node.sequence(),
                            .order_cursor = AllocationId{node.order_cursor()}};
  for (const v1::RunningAllocation& running : node.running()) {
    registration.running.push_back(
        {AllocationId{running.allocation_id()}, ToMap(running.resources())});
  }
  FromProto(node.exits(), registration.exits);
  return registration;
}

void FromProto(const google::protobuf::RepeatedPtrField<v1::Exit>& exits, std::vector<Exit>& out) {
  out.clear();
  for (const v1::Exit& exit : exits)
    out.push_back({AllocationId{exit.allocation_id()}, exit.exit_code()});
}

}  // namespace fairshare
