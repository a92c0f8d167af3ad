#include "kube/fit.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fingerprint.h"
#include "base/text.h"

namespace fairshare::kube {

namespace {

constexpr size_t kMostRulesKept = 10'000;

bool MeetsAll(const std::vector<Alternatives>& affinities, const NodeFacts& node) {
  return std::ranges::all_of(affinities, [&](const Alternatives& alternatives) {
    return std::ranges::any_of(alternatives, [&](const Requirements& all) {
      return Matches(all, node.labels, node.name);
    });
  });
}

bool HasPortOf(const Machine& machine, const PodFacts& pod, const HostPort& wanted) {
  return std::ranges::any_of(machine.pods, [&](const PodPointer& other) {
    return &other->facts != &pod &&
           std::ranges::any_of(other->facts.ports,
                               [&](const HostPort& port) { return port.Clashes(wanted); });
  });
}

}  // namespace

bool ToleratesTaint(const PodFacts& pod, const Taint& taint) {
  return std::ranges::any_of(pod.rules.tolerations,
                             [&](const Taint& toleration) { return toleration.Tolerates(taint); });
}

// Anti-affinity binds both the pod that has it and the pods that it is against.
Fit::Domains Fit::BarredDomains(const PodFacts& pod) const {
  Domains barred;
  const auto bar = [&](const Aversion& aversion, const Machine& machine) {
    if (const auto label = machine.facts.labels.find(aversion.topology_key);
        label != machine.facts.labels.end())
      barred.insert(*label);
  };
  for (const Aversion& aversion : pod.aversions) {
    const auto is_disliked = [&](const PodPointer& other) {
      return &other->facts != &pod && aversion.IsAgainst(other->facts.space, other->facts.labels);
    };
    for (const auto& [name, machine] : mirror_.machines()) {
      if (std::ranges::any_of(machine.pods, is_disliked)) bar(aversion, machine);
    }
  }
  for (const auto& [text, entry] : mirror_.averse()) {
    if (!entry.first.IsAgainst(pod.space, pod.labels)) continue;
    for (const Pod* const other : entry.second) {
      if (&other->facts != &pod) bar(entry.first, mirror_.machines().at(other->node));
    }
  }
  return barred;
}

std::string Fit::FindMisfit(const PodFacts& pod, const Machine& machine,
                            const Domains& barred) const {
  const NodeFacts& node = machine.facts;
  for (const Taint& taint : node.taints) {
    if (!ToleratesTaint(pod, taint))
      return taint == CordonTaint() ? "a cordon" : "the taint " + taint.key;
  }
  if (!MeetsAll(pod.rules.affinities, node)) return "its node selector or affinity";
  for (const std::string& claim : pod.rules.claims) {
    const VolumeFacts* const volume = mirror_.FindVolumeOf(claim);
    if (volume == nullptr || !MeetsAll(volume->affinities, node))
      return "the volume of the claim " + claim;
  }
  for (const HostPort& port : pod.ports) {
    if (HasPortOf(machine, pod, port)) return absl::StrCat("the host port ", port.port);
  }
  const auto is_barred = [&](const auto& label) { return barred.contains(label); };
  return !barred.empty() && std::ranges::any_of(node.labels, is_barred) ? "anti-affinity" : "";
}

std::string Fit::FindVolumeProblem(const PodFacts& pod) const {
  for (const std::string& claim : pod.rules.claims) {
    const VolumeFacts* const volume = mirror_.FindVolumeOf(claim);
    if (volume == nullptr)
      return "the persistentVolumeClaim " + claim +
             " is not bound, and fairshare does not implement WaitForFirstConsumer";
    if (volume->is_for_one_pod)
      return "fairshare does not implement ReadWriteOncePod, in the accessModes of the claim " +
             claim;
  }
  return "";
}

Allowed Fit::WorkOut(const PodFacts& pod) const {
  if (std::string problem = FindVolumeProblem(pod); !problem.empty())
    return {.hindrance = {std::move(problem)}};
  const Domains barred = BarredDomains(pod);
  std::vector<std::string> fitting;
  std::vector<std::string> others;
  std::map<std::string, int64_t> misfits;
  for (const auto& [name, machine] : mirror_.machines()) {
    if (!machine.exists()) continue;
    const std::string misfit = FindMisfit(pod, machine, barred);
    (misfit.empty() ? fitting : others).push_back(name);
    ++misfits[misfit];
  }
  if (fitting.empty()) {
    const auto count = [](std::string* text, const auto& misfit) {
      absl::StrAppend(text, misfit.first, " rules out ", Counted(misfit.second, "node"));
    };
    return {.hindrance = {others.empty()
                              ? "the cluster has no node"
                              : "no node will do: " + absl::StrJoin(misfits, ", ", count),
                          true}};
  }
  const bool lists_fitting = fitting.size() < others.size();
  Allowed allowed{.selector_key = lists_fitting ? "node" : "node!",
                  .names = std::move(lists_fitting ? fitting : others)};
  allowed.fingerprint = Fingerprint(allowed.selector_key + " " + absl::StrJoin(allowed.names, " "));
  return allowed;
}

const Allowed& Fit::AllowedFor(const PodFacts& pod) {
  const bool is_outdated = std::exchange(version_, mirror_.version()) != mirror_.version();
  if (is_outdated || by_rules_.size() > kMostRulesKept) by_rules_.clear();
  if (std::exchange(layout_version_, mirror_.layout_version()) != mirror_.layout_version() ||
      is_outdated)
    by_layout_.clear();
  std::string layout;
  for (const HostPort& port : pod.ports)
    absl::StrAppend(&layout, " ", port.port, port.protocol, port.address);
  for (const Aversion& aversion : pod.aversions) absl::StrAppend(&layout, " has ", aversion.text);
  for (const auto& [text, entry] : mirror_.averse()) {
    if (entry.first.IsAgainst(pod.space, pod.labels)) absl::StrAppend(&layout, " meets ", text);
  }
  const auto [known, is_new] =
      (layout.empty() ? by_rules_ : by_layout_).try_emplace(pod.rules.text + layout);
  if (is_new) known->second = WorkOut(pod);
  return known->second;
}

std::string Fit::FindObstacle(const PodFacts& pod, const std::string& node) const {
  const Machine* const machine = mirror_.FindMachine(node);
  if (machine == nullptr) return "its removal";
  for (const auto& [kind, amount] : pod.size) {
    int64_t left = AmountIn(machine->facts.allocatable, kind);
    for (const PodPointer& other : machine->pods)
      left -= &other->facts == &pod ? 0 : AmountIn(other->facts.size, kind);
    if (left < amount) return "a lack of " + kind;
  }
  return FindMisfit(pod, *machine, BarredDomains(pod));
}

}  // namespace fairshare::kube
