// Tells running allocations that they will be stopped, and takes that back.
#pragma once

#include "scheduler/model/changes.h"

namespace fairshare {

// One that is already leaving keeps the word that it has.
void GiveNotice(Changes& changes, Allocation& allocation, Notice notice);
// Gives notice if its node drains with a deadline.
void GiveDrainNotice(Changes& changes, Allocation& allocation);
// Withdraws its notice, if it has one for this reason.
void Spare(Changes& changes, Allocation& allocation, EndReason reason);

inline bool HasNotice(const Allocation& allocation, EndReason reason) {
  return allocation.under_notice() && allocation.facts.notice.get()->reason == reason;
}

}  // namespace fairshare
