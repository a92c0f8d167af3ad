// The core's inputs to and from the API's messages. Values are checked by the core, not here.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/output_pattern.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/node_service.pb.h"
#include "scheduler/model/specs.h"

namespace fairshare {

using ProtoAmounts = google::protobuf::Map<std::string, double>;

inline double AmountOf(const ProtoAmounts& amounts, const std::string& kind) {
  const auto found = amounts.find(kind);
  return found == amounts.end() ? 0 : found->second;
}

inline double BilledFrom(const v1::UsageRecord& record) {
  return record.has_started() ? record.started() : record.granted();
}

// It is of the time before its app went to another leaf, and the allocation has another record.
inline bool WasMoved(const v1::UsageRecord& record) {
  return record.has_ended() && record.end_reason() == v1::END_REASON_UNSPECIFIED;
}

// For the names of its files.
inline PatternValues PatternValuesOf(const v1::Allocation& allocation, const std::string& app,
                                     const std::string& user) {
  const std::string id = std::to_string(allocation.app_id());
  return {{'j', id},
          {'A', id},
          {'a', id},
          {'i', std::to_string(allocation.index())},
          {'t', std::to_string(allocation.attempt())},
          {'N', allocation.node()},
          {'x', app},
          {'u', user}};
}

template <typename Value>
void CopyMap(const std::map<std::string, Value>& from,
             google::protobuf::Map<std::string, Value>& to) {
  for (const auto& [key, value] : from) to[key] = value;
}

inline void CopyMap(const Environment& from, google::protobuf::Map<std::string, std::string>& to) {
  for (const auto& [name, value] : from.variables()) to[std::string(name)] = std::string(value);
}

template <typename Value>
std::map<std::string, Value> ToMap(const google::protobuf::Map<std::string, Value>& from) {
  return {from.begin(), from.end()};
}

using ProtoSelector = google::protobuf::Map<std::string, v1::LabelValues>;
void ToProto(const Selector& selector, ProtoSelector& out);
void ToProto(const std::vector<PortRange>& ports,
             google::protobuf::RepeatedPtrField<v1::PortRange>& out);
void ToProto(const VolumeSpec& volume, v1::Volume& out);

// What the registration, the listing and the stored record of a node have in common.
template <typename Message>
void CopyNodeSpec(const NodeSpec& node, Message& out) {
  out.set_name(node.name);
  out.set_address(node.address);
  CopyMap(node.capacity, *out.mutable_capacity());
  CopyMap(node.labels, *out.mutable_labels());
  out.set_remark(node.remark);
  out.set_fault(node.fault);
  ToProto(node.ports, *out.mutable_ports());
  out.mutable_devices()->Assign(node.devices.begin(), node.devices.end());
  out.mutable_device_models()->Assign(node.device_models.begin(), node.device_models.end());
  for (const VolumeSpec& volume : node.volumes) ToProto(volume, *out.add_volumes());
  for (const auto& [queue, amounts] : node.reserved) {
    v1::Reservation& reservation = *out.add_reserved();
    reservation.set_queue(queue);
    CopyMap(amounts, *reservation.mutable_resources());
  }
}

// With what the listing leaves out.
template <typename Message>
void CopyWholeNodeSpec(const NodeSpec& node, Message& out) {
  CopyNodeSpec(node, out);
  out.set_boot_id(node.boot_id);
  out.set_machine_id(node.machine_id);
  out.set_keeps_time(node.keeps_time);
}

template <typename Message>
NodeSpec NodeSpecOf(const Message& node) {
  NodeSpec spec{.name = node.name(),
                .address = node.address(),
                .boot_id = node.boot_id(),
                .capacity = ToMap(node.capacity()),
                .labels = ToMap(node.labels()),
                .devices = {node.devices().begin(), node.devices().end()},
                .remark = node.remark(),
                .fault = node.fault(),
                .machine_id = node.machine_id(),
                .keeps_time = node.keeps_time(),
                .device_models = {node.device_models().begin(), node.device_models().end()}};
  for (const v1::PortRange& range : node.ports())
    spec.ports.push_back({range.first(), range.last()});
  for (const v1::Volume& volume : node.volumes())
    spec.volumes.push_back({volume.name(), volume.size(), volume.shared()});
  for (const v1::Reservation& reservation : node.reserved()) {
    for (const auto& [kind, amount] : reservation.resources())
      spec.reserved[reservation.queue()][kind] += amount;
  }
  return spec;
}

void ToProto(const Command& command, v1::Command& out);
void ToProto(const Dependency& dependency, v1::Dependency& out);
void ToProto(const Booking& booking, v1::Booking& out);
void ToProto(const Use& use, v1::Use& out);
void ToProto(const RequestSpec& request, v1::Request& out);
void ToProto(const AppSpec& app, v1::SubmitAppRequest& out);
void ToProto(const NodeSpec& node, v1::NodeRegistration& out);

absl::StatusOr<RequestSpec> FromProto(const v1::Request& request);
absl::StatusOr<Dependency> FromProto(const v1::Dependency& dependency);
absl::StatusOr<Booking> FromProto(const v1::Booking& booking);
Use FromProto(const v1::Use& use);
absl::StatusOr<AppSpec> FromProto(const v1::SubmitAppRequest& submit);
absl::StatusOr<AppUpdate> FromProto(const v1::UpdateAppRequest& update);
Registration FromProto(const v1::NodeRegistration& node);
// Reuses the space in `out`.
void FromProto(const google::protobuf::RepeatedPtrField<v1::Exit>& exits, std::vector<Exit>& out);

}  // namespace fairshare
