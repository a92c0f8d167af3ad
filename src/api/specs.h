// The core's inputs to and from the API's messages. Values are checked by the core, not here.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/node_service.pb.h"
#include "scheduler/model/specs.h"

namespace fairshare {

using ProtoAmounts = google::protobuf::Map<std::string, double>;

template <typename Value>
void CopyMap(const std::map<std::string, Value>& from,
             google::protobuf::Map<std::string, Value>& to) {
  for (const auto& [key, value] : from) to[key] = value;
}

template <typename Value>
std::map<std::string, Value> ToMap(const google::protobuf::Map<std::string, Value>& from) {
  return {from.begin(), from.end()};
}

void ToProto(const Command& command, v1::Command& out);
void ToProto(const RequestSpec& request, v1::Request& out);
void ToProto(const AppSpec& app, v1::SubmitAppRequest& out);
void ToProto(const NodeSpec& node, v1::NodeRegistration& out);

absl::StatusOr<RequestSpec> FromProto(const v1::Request& request);
absl::StatusOr<AppSpec> FromProto(const v1::SubmitAppRequest& submit);
absl::StatusOr<AppUpdate> FromProto(const v1::UpdateAppRequest& update);
Registration FromProto(const v1::NodeRegistration& node);
// Reuses the space in `out`.
void FromProto(const google::protobuf::RepeatedPtrField<v1::Exit>& exits, std::vector<Exit>& out);

}  // namespace fairshare
