// What apps can ask of the core. Each command checks everything first, so a refusal changes
// nothing.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "scheduler/state.h"

namespace fairshare {

// A retry key that the user has used before gives the same app again.
absl::StatusOr<const App*> SubmitApp(State& state, AppSpec spec);

// Restates requests, releases allocations and renews the lease.
absl::StatusOr<const App*> UpdateApp(State& state, AppUpdate update);

// Raises an open app's epoch, which shuts out whoever drove it before.
absl::StatusOr<const App*> AttachApp(State& state, AppId id, const std::string& retry_key);

absl::StatusOr<const App*> CloseApp(State& state, AppId id, uint64_t epoch);
absl::StatusOr<const App*> CancelApp(State& state, AppId id);

// The spec must have been checked.
Request& AddRequest(State& state, App& app, RequestSpec spec, absl::Time asked);

// A request that prefers some nodes takes no others until its time from `asked` is up.
void OnPreferenceTimer(State& state, AppId id, uint32_t ordinal);

void StartLease(State& state, App& app);
void OnLeaseTimer(State& state, AppId id);

}  // namespace fairshare
