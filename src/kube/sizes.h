// Amounts of resources, and how much of them a pod takes.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "kube/json.h"

namespace fairshare::kube {

// By our name of the kind, with no zeros. CPUs are in thousandths, and the others whole.
using Amounts = std::map<std::string, int64_t>;

// No node has more of anything, and a cluster's sums of this much cannot overflow.
inline constexpr int64_t kMostOfAKind = int64_t{1} << 48;

// From a map such as a node's `allocatable`.
Amounts AmountsOf(const Json& resources);
// By Kubernetes's rule. It includes one of the kind "pods".
Amounts SizeOfPod(const Json& pod);

void AddTo(Amounts& sum, const Amounts& more, int64_t times = 1);
int64_t AmountIn(const Amounts& amounts, const std::string& kind);
// In the unit of our API.
inline double ApiAmount(const std::string& kind, int64_t amount) {
  return static_cast<double>(amount) / (kind == "cpu" ? 1000 : 1);
}

}  // namespace fairshare::kube
