// Demand that a limit bars earns no share. Where several groups draw on one quota, each is counted
// for at most the whole quota, and then all are scaled down together to fit it.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "scheduler/model/queue.h"

namespace fairshare {

// For one refresh of the shares: it remembers what it has worked out for each account.
class BarredDemand {
 public:
  Quantities Of(const Demand& demand);

 private:
  const RealQuantities& AllowedPart(const Account& account);

  absl::flat_hash_map<uint64_t, RealQuantities> allowed_parts_;
};

}  // namespace fairshare
