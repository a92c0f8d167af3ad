// Makes, moves and drops claims. It only records: holds.h and preemption.h decide.
#pragma once

#include <vector>

#include "scheduler/state.h"

namespace fairshare {

Claim& MakeClaim(State& state, Request& request, int64_t count, Triggers triggers = {});
// A claim that seizes goes before a plain one that is there, but leaves it what it has gathered.
void SetSites(State& state, Claim& claim, std::vector<Site> sites);
// Takes these off its count and its sites. It goes with the last.
void ShrinkClaim(State& state, Claim& claim, absl::Span<const Site> sites);
void SetCount(State& state, Claim& claim, int64_t count);
// Its victims that have not been stopped yet are spared.
void DropClaim(State& state, Claim& claim);

void DropClaimsOf(State& state, const Request& request);
void DropClaimsOf(State& state, const App& app);
void DropClaimsOn(State& state, const Node& node);
// The request has fewer pending than it claims.
void TrimClaims(State& state, Request& request);

// Work that was granted at this time has left the node.
void StirClaimsOn(State& state, const Node& node, absl::Time granted);

const Hold* HoldOf(const Claim& claim, const Node& node);
inline const Hold* PlainHoldOn(const Node& node) {
  return node.holds.empty() || node.holds.back().claim->seizes() ? nullptr : &node.holds.back();
}
// What a request that preempts on this node must leave to the plain hold there.
Quantities YieldedOn(const Node& node, const Request& request);

}  // namespace fairshare
