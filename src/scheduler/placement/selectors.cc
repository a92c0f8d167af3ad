#include "scheduler/placement/selectors.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace fairshare {
namespace {

void AddValues(std::vector<std::string>& values, const std::vector<std::string>& more) {
  values.insert(values.end(), more.begin(), more.end());
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

}  // namespace

bool AllowsModel(const Selector& selector, const std::string& model) {
  return std::ranges::all_of(selector, [&](const auto& term) {
    return absl::StripSuffix(term.first, "!") != kModelLabel ||
           std::ranges::binary_search(term.second, model) != Excludes(term.first);
  });
}

bool Matches(const Selector& selector, const NodeSpec& node) {
  return std::ranges::all_of(selector, [&](const auto& term) {
    const std::string key(absl::StripSuffix(term.first, "!"));
    if (key == kModelLabel && !node.device_models.empty())
      return std::ranges::any_of(node.device_models, [&](const std::string& model) {
        return AllowsModel(selector, model);
      });
    const auto label = node.labels.find(key);
    const bool is_listed =
        (label != node.labels.end() && std::ranges::binary_search(term.second, label->second)) ||
        (key == kNodeLabel && std::ranges::binary_search(term.second, node.name));
    return is_listed != Excludes(term.first);
  });
}

std::vector<std::pair<std::string, std::string>> LabelsOf(const NodeSpec& node) {
  std::vector<std::pair<std::string, std::string>> labels(node.labels.begin(), node.labels.end());
  labels.emplace_back(kNodeLabel, node.name);
  for (const std::string& model : node.device_models) labels.emplace_back(kModelLabel, model);
  return labels;
}

Selector Without(Selector selector, const std::vector<std::string>& nodes) {
  if (!nodes.empty()) AddValues(selector[absl::StrCat(kNodeLabel, "!")], nodes);
  return selector;
}

Selector PreferredSelector(const RequestSpec& request) {
  Selector both = request.placement.prefer;
  for (const auto& term : request.selector) {
    const auto [preferred, is_new] = both.insert(term);
    if (is_new) continue;
    if (Excludes(term.first)) {
      AddValues(preferred->second, term.second);
    } else {
      std::erase_if(preferred->second, [&](const std::string& value) {
        return !std::ranges::binary_search(term.second, value);
      });
    }
  }
  return both;
}

std::string SelectorText(const Selector& selector) {
  return absl::StrJoin(selector, ",", [](std::string* out, const auto& term) {
    absl::StrAppend(out, term.first, "=", absl::StrJoin(term.second, "|"));
  });
}

}  // namespace fairshare
