// Holds and preemptions in words.
#pragma once

#include <string>
#include <vector>

#include "scheduler/inspect/wait_reason.h"

namespace fairshare {

// Adds what is held or preempted for the request, or else when that will be.
void ExplainHolds(const CoreView& view, const Request& request, std::vector<WaitReason>& reasons);

// What the app is about to lose, and what it last lost to preemption.
std::vector<std::pair<const Request*, WaitReason>> ExplainLosses(const CoreView& view,
                                                                 const App& app);

// A hold whose room the request would fit in, among so many held nodes, or null.
const Hold* FindHoldInTheWay(const CoreView& view, const Request& request, size_t most_nodes);

// "root.lab" or "user ana".
std::string NameOf(const Contender& contender);

// "3 allocations of app 7 (sweep) to end": the work on the node that is in the hold's way.
std::string WaitsOnText(const Node& node, const NodeHold& on_node);

// "for app 7 (train) in root.prod, which was below its min".
std::string NoticeText(const Notice& notice);

}  // namespace fairshare
