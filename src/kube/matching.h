// Kubernetes's selectors, affinities, taints and ports, and what each of them matches.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kube/json.h"

namespace fairshare::kube {

struct Requirement {
  std::string key;  // Empty for the node's name.
  std::string operation;
  std::vector<std::string> values;
};

// All must hold.
using Requirements = std::vector<Requirement>;
// One must hold.
using Alternatives = std::vector<Requirements>;

Requirements RequirementsOf(const Labels& labels);
// From a NodeSelector, which has nodeSelectorTerms.
Alternatives AlternativesOf(const Json& selector);
bool Matches(const Requirements& requirements, const Labels& labels, const std::string& name = "");

// A toleration has the same parts.
struct Taint {
  static Taint From(const Json& object);
  bool Tolerates(const Taint& taint) const;
  bool operator==(const Taint&) const = default;

  std::string key;
  std::string value;
  std::string effect;
  bool any_value = false;
};

inline Taint CordonTaint() {
  return {.key = "node.kubernetes.io/unschedulable", .effect = "NoSchedule"};
}

// A required term of anti-affinity.
struct Aversion {
  Aversion(const Json& term, const std::string& own_space);
  bool IsAgainst(const std::string& space, const Labels& labels) const;

  std::string text;  // Equal for equal terms.
  std::string topology_key;
  std::optional<Requirements> pods;
  std::vector<std::string> spaces;  // None means every namespace.
};

struct HostPort {
  bool Clashes(const HostPort& other) const {
    return port == other.port && protocol == other.protocol &&
           (address == other.address || address.empty() || other.address.empty());
  }

  int64_t port = 0;
  std::string protocol;
  std::string address;  // Empty for all.
};

}  // namespace fairshare::kube
