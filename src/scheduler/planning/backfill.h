// Lets work use room that is held for another request: work that will have ended before the holder
// could start, and work that outranks it.
#pragma once

#include "absl/status/status.h"
#include "scheduler/planning/context.h"

namespace fairshare {

// For one pass. It adds what it does to `work`.
class Backfill {
 public:
  Backfill(const PlanningContext& context, int64_t& work) : context_(context), work_(work) {}

  // Grants one allocation or gang, if it can.
  bool TryGrant(Request& request);

 private:
  bool MayPass(const Request& request, const Hold& hold) const;
  bool MaxAllows(const Request& request) const;

  const PlanningContext& context_;
  int64_t& work_;
};

// Work that was let in for its short time limit cannot have that raised at the holder's cost.
absl::Status CheckDelaysNoHold(const AllocationTable& allocations, const Request& request,
                               absl::Duration limit);

}  // namespace fairshare
