// Steady shares: each kind split alone by weight, min and max, as if every queue wanted everything.
// Only queries need them, so a family of siblings is worked out when one of them is first asked
// for.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "scheduler/tables/queue_tree.h"

namespace fairshare {

struct Entitlement {
  double weight = 1;
  double min = 0;
  double max = 0;
};

// Each gets weight x one common level, raised to its min and cut to its max. Mins that cannot all
// be met shrink in proportion, and weight 0 shares equally what nobody else can take.
std::vector<double> SplitByWeight(double total, const std::vector<Entitlement>& entitlements);

class SteadyShares {
 public:
  explicit SteadyShares(const QueueTree& tree) : tree_(tree) {}

  Quantities Of(const Queue& queue) const;

 private:
  void Split(const Quantities& total, const std::vector<Queue*>& siblings) const;

  const QueueTree& tree_;
  mutable uint64_t tree_version_ = 0;
  mutable absl::flat_hash_map<const Queue*, Quantities> known_;
};

}  // namespace fairshare
