#include "kube/matching.h"

#include <algorithm>

#include "absl/strings/numbers.h"

namespace fairshare::kube {

namespace {

void AddExpressions(const Json& expressions, bool of_name, Requirements& requirements) {
  for (const Json& expression : expressions)
    requirements.push_back({of_name ? "" : TextAt(expression, "key"),
                            TextAt(expression, "operator"), TextsOf(At(expression, "values"))});
}

// `value` is null if there is no such label.
bool IsMetBy(const Requirement& requirement, const std::string* value) {
  const auto& [key, operation, values] = requirement;
  if (operation == "In" || operation == "NotIn")
    return (value != nullptr && std::ranges::count(values, *value) > 0) == (operation == "In");
  if (operation == "Exists" || operation == "DoesNotExist")
    return (value != nullptr) == (operation == "Exists");
  int64_t own = 0;
  int64_t bound = 0;
  return value != nullptr && values.size() == 1 && absl::SimpleAtoi(*value, &own) &&
         absl::SimpleAtoi(values[0], &bound) &&
         (operation == "Gt" ? own > bound : operation == "Lt" && own < bound);
}

}  // namespace

Requirements RequirementsOf(const Labels& labels) {
  Requirements requirements;
  for (const auto& [key, value] : labels) requirements.push_back({key, "In", {value}});
  return requirements;
}

Alternatives AlternativesOf(const Json& selector) {
  Alternatives alternatives;
  for (const Json& term : At(selector, "nodeSelectorTerms")) {
    Requirements all;
    AddExpressions(At(term, "matchExpressions"), /*of_name=*/false, all);
    AddExpressions(At(term, "matchFields"), /*of_name=*/true, all);
    // An empty term matches no node.
    if (!all.empty()) alternatives.push_back(std::move(all));
  }
  return alternatives;
}

bool Matches(const Requirements& requirements, const Labels& labels, const std::string& name) {
  return std::ranges::all_of(requirements, [&](const Requirement& requirement) {
    if (requirement.key.empty()) return IsMetBy(requirement, &name);
    const auto label = labels.find(requirement.key);
    return IsMetBy(requirement, label == labels.end() ? nullptr : &label->second);
  });
}

Taint Taint::From(const Json& object) {
  return {TextAt(object, "key"), TextAt(object, "value"), TextAt(object, "effect"),
          TextAt(object, "operator") == "Exists"};
}

bool Taint::Tolerates(const Taint& taint) const {
  return (key.empty() || key == taint.key) && (effect.empty() || effect == taint.effect) &&
         (any_value || value == taint.value);
}

Aversion::Aversion(const Json& term, const std::string& own_space)
    : text(own_space + TextOf(term)),
      topology_key(TextAt(term, "topologyKey")),
      spaces(TextsOf(At(term, "namespaces"))) {
  if (const Json& selector = At(term, "labelSelector"); selector.is_object()) {
    pods = RequirementsOf(LabelsOf(At(selector, "matchLabels")));
    AddExpressions(At(selector, "matchExpressions"), /*of_name=*/false, *pods);
  }
  if (spaces.empty()) spaces = {own_space};
  // Namespaces are not followed, so a selector of them is taken to match all.
  if (At(term, "namespaceSelector").is_object()) spaces.clear();
}

bool Aversion::IsAgainst(const std::string& space, const Labels& labels) const {
  return pods && (spaces.empty() || std::ranges::count(spaces, space) > 0) &&
         Matches(*pods, labels);
}

}  // namespace fairshare::kube
