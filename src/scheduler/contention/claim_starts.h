// Starts the requests for which room has been kept, before the search offers it to anybody else.
#pragma once

#include "scheduler/state.h"

namespace fairshare {

inline bool ClaimsMayStart(const State& state) {
  const Claims& claims = state.claims;
  return !claims.stirred.empty() ||
         (!claims.restless.empty() && claims.restless_at != state.node_index.room_version());
}

void StartClaims(State& state);

}  // namespace fairshare
