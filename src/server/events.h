// Builds events. The time and the cursor are filled in when they are recorded and read.
#pragma once

#include <string>
#include <vector>

#include "config/review.h"
#include "fairshare/v1/event_service.pb.h"
#include "scheduler/inspect/core_view.h"

namespace fairshare {

v1::Event PlainEvent(v1::EventType type, std::string text);
// Its text is `what`, then the start of the refusal.
v1::Event RefusalEvent(v1::EventType type, absl::string_view what, const absl::Status& refusal);
// Its text is "app 7 (train) ", then `rest`.
v1::Event EventOf(const App& app, v1::EventType type, absl::string_view rest);
// Its text is "node n1 ", then `rest`.
v1::Event EventOfNode(const std::string& node, v1::EventType type, absl::string_view rest);
v1::Event EventOfQueue(const std::string& path, v1::EventType type, absl::string_view rest);

// One for each app, reason and claimant among the allocations that the batch preempted or lost.
void AddLosses(const CoreView& view, std::vector<v1::Event>& events);
// The reload, then one for each of its `changes` that is about a queue.
std::vector<v1::Event> ReloadEvents(const std::vector<ConfigChange>& changes);

}  // namespace fairshare
