// A queue file in the making: our settings, with notes on what did not carry over.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "scheduler/model/config.h"

namespace fairshare {

// Becomes a comment and a warning.
struct ImportNote {
  int line = 0;  // In the peer's file, or 0 if it is about no line.
  std::string text;
};

struct ImportNotes : std::vector<ImportNote> {
  template <typename... Pieces>
  void Add(int line, const Pieces&... pieces) {
    push_back({line, absl::StrCat(pieces...)});
  }
};

// A peer's setting, and where it stands.
template <typename Value>
struct Placed {
  Value value{};
  int line = 0;
};

struct DraftQueue {
  QueueSettings settings;  // With the inherited ones filled in. Its template is not used.
  std::optional<QueueSettings> child_template;
  std::vector<DraftQueue> children;
  int line = 0;
  ImportNotes notes;
};

struct DraftRule {
  RoutingRule rule;
  ImportNotes notes;
};

struct Draft {
  ImportNotes notes;  // On the file as a whole.
  std::map<std::string, Unit> kinds;
  DraftQueue root;
  std::vector<DraftRule> routing;
};

// Whether some rule could make a child of the parent at this full path.
bool MayCreateUnder(const std::vector<DraftRule>& routing, const std::string& path);

// The rule, or one that refuses its apps if its path cannot be written. Leaving it out would let
// them reach later rules.
DraftRule WritableOrRefusing(DraftRule draft, int line);

// Brings the weights of the children and the template within our range.
void FitWeights(DraftQueue& parent);

// A limit above the most apps that there can be is as good as that.
int64_t FitMaxApps(int64_t max_apps);

}  // namespace fairshare
