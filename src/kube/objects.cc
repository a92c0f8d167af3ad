#include "kube/objects.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace fairshare::kube {

namespace {

constexpr const char* kRequired = "requiredDuringSchedulingIgnoredDuringExecution";

void AddPorts(const Json& container, std::vector<HostPort>& ports) {
  for (const Json& port : At(container, "ports")) {
    const std::string address = TextAt(port, "hostIP");
    if (NumberAt(port, "hostPort") > 0)
      ports.push_back({NumberAt(port, "hostPort"), TextAt(port, "protocol"),
                       address == "0.0.0.0" ? "" : address});
  }
}

std::string FindUnsupported(const Json& spec) {
  if (!At(spec, "affinity", "podAffinity", kRequired).empty())
    return absl::StrCat("spec.affinity.podAffinity.", kRequired);
  for (const Json& term : At(spec, "affinity", "podAntiAffinity", kRequired)) {
    if (!At(term, "namespaceSelector").empty())
      return "namespaceSelector in spec.affinity.podAntiAffinity";
  }
  for (const Json& constraint : At(spec, "topologySpreadConstraints")) {
    if (TextAt(constraint, "whenUnsatisfiable") != "ScheduleAnyway")
      return "spec.topologySpreadConstraints with DoNotSchedule";
  }
  if (!At(spec, "resourceClaims").empty()) return "spec.resourceClaims";
  // Two pods on a node may not share one of these disks.
  for (const Json& volume : At(spec, "volumes")) {
    for (const char* const kind : {"awsElasticBlockStore", "gcePersistentDisk", "iscsi", "rbd"}) {
      if (volume.contains(kind)) return absl::StrCat("spec.volumes.", kind);
    }
  }
  return "";
}

NodeRules ReadRules(const Json& spec, const PodFacts& pod) {
  const Json& selector = At(spec, "nodeSelector");
  const Json& affinity = At(spec, "affinity", "nodeAffinity", kRequired);
  NodeRules rules{.affinities = {{RequirementsOf(LabelsOf(selector))}}};
  if (affinity.is_object()) rules.affinities.push_back(AlternativesOf(affinity));
  for (const Json& toleration : At(spec, "tolerations"))
    rules.tolerations.push_back(Taint::From(toleration));
  for (const Json& volume : At(spec, "volumes")) {
    const std::string claim = volume.contains("ephemeral")
                                  ? pod.name + "-" + TextAt(volume, "name")
                                  : TextAt(volume, "persistentVolumeClaim", "claimName");
    if (!claim.empty()) rules.claims.push_back(pod.space + "/" + claim);
  }
  rules.text = absl::StrCat(TextOf(selector), TextOf(affinity), TextOf(At(spec, "tolerations")),
                            absl::StrJoin(rules.claims, ","));
  return rules;
}

void ReadResult(const Json& status, PodFacts& pod) {
  const bool has_failed = TextAt(status, "phase") == "Failed";
  pod.exit_code = has_failed ? 1 : 0;
  for (const Json& container : At(status, "containerStatuses")) {
    const Json& end = At(container, "state", "terminated");
    if (has_failed && NumberAt(end, "exitCode") != 0)
      pod.exit_code = static_cast<int>(NumberAt(end, "exitCode"));
    if (absl::Time time;
        absl::ParseTime(absl::RFC3339_full, TextAt(end, "finishedAt"), &time, nullptr))
      pod.ended = std::max(time, pod.ended.value_or(time));
  }
}

}  // namespace

NodeFacts ReadNode(const Json& node) {
  const Json& metadata = At(node, "metadata");
  NodeFacts facts{.name = TextAt(metadata, "name"),
                  .uid = TextAt(metadata, "uid"),
                  .labels = LabelsOf(At(metadata, "labels")),
                  .allocatable = AmountsOf(At(node, "status", "allocatable"))};
  if (At(node, "spec", "unschedulable") == true) facts.taints.push_back(CordonTaint());
  for (const Json& taint : At(node, "spec", "taints")) {
    if (TextAt(taint, "effect") != "PreferNoSchedule") facts.taints.push_back(Taint::From(taint));
  }
  return facts;
}

PodFacts ReadPod(const Json& pod, const std::vector<std::string>& our_names) {
  const Json& metadata = At(pod, "metadata");
  const Json& spec = At(pod, "spec");
  const std::string phase = TextAt(pod, "status", "phase");
  PodFacts facts{.uid = TextAt(metadata, "uid"),
                 .space = TextAt(metadata, "namespace"),
                 .name = TextAt(metadata, "name"),
                 .version = TextAt(metadata, "resourceVersion"),
                 .created = TextAt(metadata, "creationTimestamp"),
                 .labels = LabelsOf(At(metadata, "labels")),
                 .node = TextAt(spec, "nodeName"),
                 .size = SizeOfPod(pod),
                 .is_ours = std::ranges::count(our_names, TextAt(spec, "schedulerName")) > 0,
                 .is_terminating = !TextAt(metadata, "deletionTimestamp").empty(),
                 .has_ended = phase == "Succeeded" || phase == "Failed"};
  for (const Json& container : At(spec, "containers")) AddPorts(container, facts.ports);
  for (const Json& container : At(spec, "initContainers")) {
    if (TextAt(container, "restartPolicy") == "Always") AddPorts(container, facts.ports);
  }
  for (const Json& term : At(spec, "affinity", "podAntiAffinity", kRequired))
    facts.aversions.emplace_back(term, facts.space);
  if (!facts.is_ours) return facts;
  facts.owner = OwnerOf(pod);
  facts.membership = MembershipOf(pod);
  if (facts.has_ended) ReadResult(At(pod, "status"), facts);
  if (!facts.node.empty()) return facts;
  facts.rules = ReadRules(spec, facts);
  facts.is_gated = !At(spec, "schedulingGates").empty();
  facts.unsupported = FindUnsupported(spec);
  return facts;
}

VolumeFacts ReadVolume(const Json& volume) {
  constexpr std::array kPlaces = {"topology.kubernetes.io/zone", "topology.kubernetes.io/region",
                                  "failure-domain.beta.kubernetes.io/zone",
                                  "failure-domain.beta.kubernetes.io/region"};
  VolumeFacts facts{.is_for_one_pod = std::ranges::count(TextsOf(At(volume, "spec", "accessModes")),
                                                         "ReadWriteOncePod") > 0};
  if (const Json& affinity = At(volume, "spec", "nodeAffinity", "required"); affinity.is_object())
    facts.affinities.push_back(AlternativesOf(affinity));
  // Older volumes name their zones in labels, which do not bind a node that has no such labels.
  Requirements unlabelled;
  for (const char* const key : kPlaces) unlabelled.push_back({key, "DoesNotExist"});
  for (size_t at = 0; at < kPlaces.size(); ++at) {
    const std::vector<std::string> names =
        absl::StrSplit(TextAt(volume, "metadata", "labels", kPlaces[at]), "__", absl::SkipEmpty());
    if (!names.empty())
      facts.affinities.push_back({unlabelled,
                                  {{kPlaces[at], "In", names}},
                                  {{kPlaces[at], "DoesNotExist"}, {kPlaces[at % 2], "In", names}}});
  }
  return facts;
}

}  // namespace fairshare::kube
