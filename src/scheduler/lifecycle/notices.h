// Tells running allocations that they will be stopped, and takes that back.
#pragma once

#include "scheduler/state.h"

namespace fairshare {

// One that is already leaving keeps the word that it has.
void GiveNotice(State& state, Allocation& allocation, Notice notice);
// Gives notice if its node drains with a deadline.
void GiveDrainNotice(State& state, Allocation& allocation);
// Withdraws its notice, if it has one for this reason.
void Spare(State& state, Allocation& allocation, EndReason reason);

inline bool HasNotice(const Allocation& allocation, EndReason reason) {
  return allocation.under_notice() && allocation.facts.notice.get()->reason == reason;
}

}  // namespace fairshare
