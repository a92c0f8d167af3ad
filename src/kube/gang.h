// What a workload's gang needs in order to start, or to go on.
#pragma once

#include "kube/workload.h"

namespace fairshare::kube {

// Whether it is bound only together with others.
inline bool IsInGang(const PodFacts& pod) {
  return pod.membership.is_member && !pod.membership.is_driver;
}

class GangNeeds {
 public:
  GangNeeds(const Workload& workload, const Mirror& mirror);

  // The name of its PodGroup, if that should give its size and does not exist.
  const std::string& missing_group() const { return missing_group_; }
  // Counts the pod toward the gang, and returns whether that needed it.
  bool Take(const PodFacts& pod);
  int64_t left() const;

 private:
  std::map<std::string, int64_t> by_role_;
  std::string missing_group_;
};

// Those that have been bound and have not failed. One that finished in an earlier run is left out.
Pods PlacedMembers(const Workload& workload);

// The whole gang if that cannot go on without the pod, and otherwise none.
Pods MustLeaveWith(const Pod& pod, const Workload& workload, const Mirror& mirror);

}  // namespace fairshare::kube
