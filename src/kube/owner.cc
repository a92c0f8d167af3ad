#include "kube/owner.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"
#include "base/limits.h"

namespace fairshare::kube {

namespace {

// The value of the first of these that it has as a label or an annotation.
std::string Marked(const Json& pod, std::initializer_list<const char*> keys) {
  for (const char* const key : keys) {
    for (const char* const place : {"labels", "annotations"}) {
      if (std::string value = TextAt(pod, "metadata", place, key); !value.empty()) return value;
    }
  }
  return "";
}

std::string GroupNameOf(const Json& pod) {
  return Marked(pod, {"scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io/name",
                      "pod-group.scheduling.sigs.k8s.io", "scheduling.k8s.io/group-name",
                      "scheduling.volcano.sh/group-name", "kueue.x-k8s.io/pod-group-name"});
}

// Classes go up to two billion. Beyond 900,000 they are squeezed into what is left of our range.
int32_t PriorityOf(const Json& pod) {
  constexpr double kKept = 900'000;
  const auto given = static_cast<double>(NumberAt(pod, "spec", "priority"));
  const double squeezed =
      kKept + std::ceil((limits::kPriority - kKept) * std::log2(std::abs(given) / kKept) / 12);
  return static_cast<int32_t>(std::abs(given) <= kKept ? given : std::copysign(squeezed, given));
}

// Or else its first owner. Null if it has none.
const Json* ControllerOf(const Json& metadata) {
  const Json& references = At(metadata, "ownerReferences");
  for (const Json& reference : references) {
    if (At(reference, "controller") == true) return &reference;
  }
  return references.empty() ? nullptr : &references.front();
}

}  // namespace

Owner OwnerOf(const Json& pod) {
  const Json& metadata = At(pod, "metadata");
  Owner owner{.name = GroupNameOf(pod),
              .queue = Marked(pod, {"fairshare/queue", "yunikorn.apache.org/queue"}),
              .priority = PriorityOf(pod)};
  if (owner.queue.empty()) owner.queue = TextAt(metadata, "labels", "queue");
  if (owner.name.empty())
    owner.name = Marked(pod, {"yunikorn.apache.org/app-id", "applicationId", "spark-app-selector"});
  std::string identity = owner.name;
  if (identity.empty()) {
    const Json* const controller = ControllerOf(metadata);
    const Json& namesake = controller == nullptr ? metadata : *controller;
    owner.name = TextAt(namesake, "name");
    identity = TextAt(namesake, "uid");
  }
  // An app has one queue and one priority, but a gang must not be split over several.
  if (!MembershipOf(pod).is_member)
    absl::StrAppend(&identity, "\n", owner.queue, "\n", owner.priority);
  owner.key = absl::StrCat(TextAt(metadata, "namespace"), "/", absl::Hex(Fingerprint(identity)));
  return owner;
}

Membership MembershipOf(const Json& pod) {
  Membership membership{.is_driver = Marked(pod, {"spark-role"}) == "driver",
                        .role = Marked(pod, {"yunikorn.apache.org/task-group-name"}),
                        .pod_group = GroupNameOf(pod)};
  membership.is_member = !membership.pod_group.empty() || !membership.role.empty();
  if (const Json* const controller = ControllerOf(At(pod, "metadata")))
    membership.controller = TextAt(*controller, "uid");
  const std::string count = Marked(pod, {"pod-group.scheduling.sigs.k8s.io/min-available",
                                         "kueue.x-k8s.io/pod-group-total-count"});
  if (int32_t size = 0; absl::SimpleAtoi(count, &size)) membership.needs[kAnyRole] = size;
  if (const Json groups = ParseJson(Marked(pod, {"yunikorn.apache.org/task-groups"}));
      groups.is_array()) {
    for (const Json& group : groups)
      membership.needs[TextAt(group, "name")] =
          std::clamp<int64_t>(NumberAt(group, "minMember"), 0, limits::kGangSize);
  }
  return membership;
}

}  // namespace fairshare::kube
