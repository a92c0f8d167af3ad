// Which nodes a pod may use. The daemon is told only their names, and sees to the room itself.
#pragma once

#include <algorithm>
#include <set>
#include <string>

#include "kube/mirror.h"

namespace fairshare::kube {

// Every node of the cluster has this label in the daemon.
inline constexpr const char* kClusterLabel = "kubernetes";

struct Allowed {
  bool Has(const std::string& node) const {
    return std::ranges::binary_search(names, node) == (selector_key == "node");
  }

  Hindrance hindrance;  // If there is no such node.
  // Under "node" those that it may use, or under "node!" those that it may not, whichever are
  // fewer.
  std::string selector_key;
  std::vector<std::string> names;
  uint64_t fingerprint = 0;
};

class Fit {
 public:
  explicit Fit(const Mirror& mirror) : mirror_(mirror) {}

  // It is good until the next call.
  const Allowed& AllowedFor(const PodFacts& pod);
  // Whether that changes as pods come and go.
  bool DependsOnLayout(const PodFacts& pod) const {
    return !pod.ports.empty() || !pod.aversions.empty() || !mirror_.averse().empty();
  }
  // The last check before a binding, of the room too. It is empty if the pod fits beside the
  // others.
  std::string FindObstacle(const PodFacts& pod, const std::string& node) const;

 private:
  using Domains = std::set<std::pair<std::string, std::string>>;  // Labels of nodes.

  Domains BarredDomains(const PodFacts& pod) const;
  std::string FindMisfit(const PodFacts& pod, const Machine& machine, const Domains& barred) const;
  std::string FindVolumeProblem(const PodFacts& pod) const;
  Allowed WorkOut(const PodFacts& pod) const;

  const Mirror& mirror_;
  absl::flat_hash_map<std::string, Allowed> by_rules_;
  absl::flat_hash_map<std::string, Allowed> by_layout_;
  uint64_t version_ = 0;
  uint64_t layout_version_ = 0;
};

bool ToleratesTaint(const PodFacts& pod, const Taint& taint);

}  // namespace fairshare::kube
