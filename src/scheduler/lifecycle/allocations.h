// The life of an allocation and the ending of an app: every path that grants or ends comes here.
#pragma once

#include "scheduler/state.h"

namespace fairshare {

// Those that have yet to run, however many may run at a time.
int64_t LeftOf(const Request& request, int64_t running);
inline int64_t IndexAt(const Request& request, int64_t position) {
  return request.spec.array.indexes.empty() ? position : request.spec.array.indexes[position];
}
// How many allocations of the request are pending while `running` of them run.
int64_t PendingOf(const Request& request, int64_t running);

// Tells the Ledger of `running` more allocations, and of what that leaves pending.
void Recount(State& state, Request& request, int64_t running);

// One allocation, or a whole gang.
void Grant(State& state, Request& request, absl::Span<const Site> sites);

// Starts or stops watching its time limit, if it has one.
void SetDeadline(State& state, const Allocation& allocation, bool applies);
void StopOverdue(State& state);

// Enters an allocation into its app's list and, unless it has ended, onto its node.
void Link(State& state, Allocation& allocation, Request& request, Node& node);

// Frees the room, if it has not ended yet, and may stop the rest of its gang. The caller then calls
// ReviewApp.
void End(State& state, Allocation& allocation, EndReason reason, int32_t exit_code = 0);

// Ends a running allocation from this side. One with a command is charged until its node confirms.
void Stop(State& state, Allocation& allocation, EndReason reason);

// Drops what the app wants, stops what it holds, and erases its commands' environments.
void EndApp(State& state, App& app, AppOutcome outcome, EndReason reason);

// Ends an app that is not open once it has nothing left, and retires an ended one that holds
// nothing.
void ReviewApp(State& state, App& app);

// Logs an event of the allocation as it now is, and gives its position in `event`.
void Announce(State& state, Allocation& allocation, uint64_t& event);
// Attempt number 0 means that the index is no longer to be granted again.
void SetRerun(State& state, Request& request, int64_t index, Attempt attempt);
// Those that have not ended, oldest first.
std::vector<Allocation*> AllocationsOf(const App& app);
std::vector<Allocation*> AllocationsOf(const State& state, const Request& request);
std::vector<Allocation*> AllocationsOn(const Node& node);

}  // namespace fairshare
