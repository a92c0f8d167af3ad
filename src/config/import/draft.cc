#include "config/import/draft.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/limits.h"
#include "config/routing_reader.h"

namespace fairshare {
namespace {

bool CreatesUnder(const RoutingRule& rule, const std::vector<std::string>& parent) {
  if (!rule.create) return false;
  const std::vector<std::string> target = absl::StrSplit(rule.to, '.');
  for (size_t i = 0; i < std::min(target.size(), parent.size()); ++i) {
    if (target[i] == "{requested}") return true;
    // The name of a label may have dots.
    if (target[i].starts_with('{') && !target[i].ends_with('}')) return true;
    if (!target[i].starts_with('{') && !absl::EqualsIgnoreCase(target[i], parent[i])) return false;
  }
  return target.size() > parent.size();
}

}  // namespace

bool MayCreateUnder(const std::vector<DraftRule>& routing, const std::string& path) {
  const std::vector<std::string> parent = absl::StrSplit(path, '.');
  return std::ranges::any_of(
      routing, [&](const DraftRule& draft) { return CreatesUnder(draft.rule, parent); });
}

DraftRule WritableOrRefusing(DraftRule draft, int line) {
  const absl::Status written = ParseTarget(draft.rule.to).status();
  if (draft.rule.reject || written.ok()) return draft;
  draft.notes.Add(line, "this rule refuses its apps, as ", written.message());
  draft.rule = {.reject = true, .conditions = draft.rule.conditions};
  return draft;
}

void FitWeights(DraftQueue& parent) {
  std::vector<double*> weights;
  weights.reserve(parent.children.size() + 1);
  for (DraftQueue& child : parent.children) weights.push_back(&child.settings.weight);
  if (parent.child_template) weights.push_back(&parent.child_template->weight);
  std::erase_if(weights, [](const double* weight) { return *weight == 0; });
  if (weights.empty()) return;
  const auto [least, most] = std::ranges::minmax(weights, {}, [](const double* at) { return *at; });
  if (*least >= limits::kLeastWeight && *most <= limits::kGreatestWeight) return;
  const double scale =
      std::min(limits::kGreatestWeight / *most, std::max(1.0, limits::kLeastWeight / *least));
  const bool fits = *most / *least <= limits::kGreatestWeight / limits::kLeastWeight;
  parent.notes.Add(parent.line,
                   "weights go from 0.001 to 1000000, so its children's are multiplied by ", scale,
                   fits ? "" : ", and the smallest are raised");
  for (double* const weight : weights)
    *weight = std::clamp(*weight * scale, limits::kLeastWeight, limits::kGreatestWeight);
}

int64_t FitMaxApps(int64_t max_apps) { return std::clamp<int64_t>(max_apps, 0, limits::kLiveApps); }

}  // namespace fairshare
