// A cluster, a workload and what should come of it. Times count from the start of the run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "resources/kind_table.h"
#include "scheduler/model/specs.h"

namespace fairshare {

template <typename Value>
struct Range {
  Value low{};
  Value high{};  // Inclusive.
};

// `count` nodes or apps that differ only in name: "gpu-1", "gpu-2" and so on.
struct Copies {
  std::string name;
  std::optional<int64_t> count;  // If absent there is one, with no number in its name.

  int64_t size() const { return count.value_or(1); }
  std::string NameOf(int64_t copy) const {
    return count ? name + "-" + std::to_string(copy + 1) : name;
  }
};

struct ScenarioNodes {
  Copies copies;
  absl::Duration join;
  NodeSpec spec;
};

// One copy out of a list of ScenarioNodes or ScenarioApps, or all the copies of one item.
struct CopyRange {
  size_t item = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

struct ScenarioApps {
  Copies copies;
  absl::Duration submit;
  AppSpec spec;
  // For each request. Absent if its allocations run for ever.
  std::vector<std::optional<Range<absl::Duration>>> durations;
  // The ids in these are filled in when the apps are submitted.
  std::vector<std::pair<CopyRange, Dependency>> after;
};

struct ScenarioEvent {
  enum class Action : uint8_t { kLoseNode, kCancel, kMove, kReload, kHold, kRelease, kBook };

  absl::Duration at;
  Action action = Action::kLoseNode;
  CopyRange targets;
  std::string queue;                     // For kMove.
  std::shared_ptr<const Config> config;  // For kReload.
  Booking booking;                       // For kBook. Its times count from 1970.
};

struct Expectation {
  enum class Subject : uint8_t { kQueue, kApp, kNode };
  enum class Form : uint8_t { kCount, kAmount, kTime, kState };

  int line = 0;
  Subject subject = Subject::kQueue;
  std::string name;
  // The values of these copies are summed. Their names are not listed, as there may be a million.
  Copies copies;
  CopyRange members{.end = 1};
  std::string field;
  Form form = Form::kCount;
  std::string kind;  // For kAmount.
  Range<double> range;
  std::string text;  // As the file gives it.
};

struct Scenario {
  Config config;
  KindTable kinds;
  std::vector<ScenarioNodes> nodes;
  std::vector<ScenarioApps> apps;
  std::vector<ScenarioEvent> events;
  std::optional<absl::Duration> until;
  uint64_t seed = 1;
  std::vector<Expectation> expectations;
};

}  // namespace fairshare
