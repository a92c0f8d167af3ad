// The API's messages as JSON and YAML, with their snake_case field names.
//
// This differs from protobuf's own JSON in ways that scripts rely on: counts are numbers rather
// than strings, zeros are printed, and map keys are sorted. Ids and cursors stay strings.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace fairshare {

nlohmann::ordered_json ToJsonTree(const google::protobuf::Message& message);
std::string ToJson(const google::protobuf::Message& message);
// On one line, with no spaces.
std::string ToJsonLine(const google::protobuf::Message& message);
std::string ToYaml(const google::protobuf::Message& message);
// For several messages in one document.
std::string ToJson(const nlohmann::ordered_json& tree);
std::string ToYaml(const nlohmann::ordered_json& tree);

}  // namespace fairshare
