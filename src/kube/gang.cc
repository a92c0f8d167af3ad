#include "kube/gang.h"

#include <algorithm>

namespace fairshare::kube {

GangNeeds::GangNeeds(const Workload& workload, const Mirror& mirror) {
  std::optional<int64_t> declared;
  for (const auto& [order, pod] : workload.pods) {
    const Membership& membership = pod->facts.membership;
    for (const auto& [role, count] : membership.needs)
      by_role_[role] = std::max(by_role_[role], count);
    if (membership.pod_group.empty() || membership.pod_group == missing_group_) continue;
    missing_group_ = membership.pod_group;
    declared = mirror.FindSizeOfGroup(pod->facts.space, missing_group_);
  }
  if (declared) by_role_ = {{kAnyRole, *declared}};
  if (!by_role_.empty()) missing_group_.clear();
}

bool GangNeeds::Take(const PodFacts& pod) {
  bool was_needed = false;
  for (auto& [role, count] : by_role_) {
    if (count > 0 && (role == kAnyRole || role == pod.membership.role)) {
      --count;
      was_needed = true;
    }
  }
  return was_needed;
}

int64_t GangNeeds::left() const {
  int64_t sum = 0;
  for (const auto& [role, count] : by_role_) sum += std::max<int64_t>(count, 0);
  return sum;
}

Pods PlacedMembers(const Workload& workload) {
  Pods placed;
  std::set<std::string> at_work;  // Controllers.
  bool any_runs = false;
  for (const auto& [order, pod] : workload.pods) {
    const PodFacts& facts = pod->facts;
    if (!facts.membership.is_member || facts.is_terminating || facts.exit_code != 0) continue;
    if (pod->stage >= Pod::kBinding) placed.push_back(pod);
    if (pod->is_over()) continue;
    any_runs |= pod->stage >= Pod::kBinding;
    if (!facts.membership.controller.empty()) at_work.insert(facts.membership.controller);
  }
  std::erase_if(placed, [&](const PodPointer& pod) {
    return !any_runs && !at_work.contains(pod->facts.membership.controller);
  });
  return placed;
}

Pods MustLeaveWith(const Pod& pod, const Workload& workload, const Mirror& mirror) {
  if (!IsInGang(pod.facts) || pod.is_leaving() || pod.stage < Pod::kBinding) return {};
  GangNeeds needs(workload, mirror);
  Pods running;
  for (const PodPointer& member : PlacedMembers(workload)) {
    if (member.get() != &pod && !member->is_being_evicted) needs.Take(member->facts);
    if (IsInGang(member->facts) && !member->is_leaving()) running.push_back(member);
  }
  return needs.left() > 0 ? running : Pods();
}

}  // namespace fairshare::kube
