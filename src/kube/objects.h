// What scheduling needs to know of pods, nodes and volumes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "kube/matching.h"
#include "kube/owner.h"
#include "kube/sizes.h"

namespace fairshare::kube {

inline constexpr const char* kSchedulerName = "fairshare";

struct NodeFacts {
  bool operator==(const NodeFacts&) const = default;

  std::string name;
  std::string uid;
  Labels labels;
  std::vector<Taint> taints;  // Those that keep pods off. A cordon is one.
  Amounts allocatable;
};

// What ties a pod to some nodes, whatever runs there.
struct NodeRules {
  std::string text;  // Equal for equal rules.
  std::vector<Alternatives> affinities;
  std::vector<Taint> tolerations;
  std::vector<std::string> claims;  // As "namespace/name".
};

struct PodFacts {
  std::string uid;
  std::string space;  // Its namespace.
  std::string name;
  std::string version;
  std::string created;
  Labels labels;
  std::string node;
  Amounts size;
  std::vector<HostPort> ports;
  std::vector<Aversion> aversions;
  bool is_ours = false;
  bool is_terminating = false;
  bool has_ended = false;

  // The rest is only read for ours.
  Owner owner;
  Membership membership;
  NodeRules rules;
  bool is_gated = false;
  std::string unsupported;  // The field of a hard constraint that we lack.
  int exit_code = 0;
  std::optional<absl::Time> ended;
};

struct VolumeFacts {
  std::vector<Alternatives> affinities;
  bool is_for_one_pod = false;
};

NodeFacts ReadNode(const Json& node);
PodFacts ReadPod(const Json& pod, const std::vector<std::string>& our_names);
VolumeFacts ReadVolume(const Json& volume);

}  // namespace fairshare::kube
