// Which nodes, and which of their GPUs, a selector allows.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "scheduler/model/specs.h"

namespace fairshare {

// Every node has its name under this label.
inline constexpr const char* kNodeLabel = "node";
// A node that can run images has this label and value.
inline constexpr const char* kContainersLabel = "containers";
inline constexpr const char* kApptainer = "apptainer";
inline constexpr const char* kModelLabel = "gpu_model";

inline bool Excludes(const std::string& key) { return key.ends_with('!'); }

// The selector's values must be sorted.
bool Matches(const Selector& selector, const NodeSpec& node);
bool AllowsModel(const Selector& selector, const std::string& model);
// With its name, and the models of its GPUs.
std::vector<std::pair<std::string, std::string>> LabelsOf(const NodeSpec& node);

// The same without these nodes.
Selector Without(Selector selector, const std::vector<std::string>& nodes);
// The nodes that the request both selects and prefers.
Selector PreferredSelector(const RequestSpec& request);

// "model=A100|H100,rack!=a".
std::string SelectorText(const Selector& selector);

}  // namespace fairshare
