// The API's enums as people read and write them.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "fairshare/v1/event_service.pb.h"

namespace fairshare {

// "running" for APP_STATE_RUNNING, and "node lost" for END_REASON_NODE_LOST.
std::string ShortName(const google::protobuf::EnumDescriptor& type, int value,
                      absl::string_view between_words = " ");

// "app-started".
std::string EventTypeName(int type);

// Reads words with commas between. Each is a type, or the first word of several, such as "node".
absl::Status AddEventTypes(const std::string& text, v1::EventFilter& filter);

}  // namespace fairshare
