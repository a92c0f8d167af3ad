// YuniKorn's queues.yaml as plain structs, and the steps from its text to a draft.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "config/import/access.h"
#include "config/import/import.h"
#include "config/yaml_value.h"

namespace fairshare {

inline constexpr absl::Duration kYunikornDelay = absl::Seconds(30);

// vcore is in thousandths.
using YunikornAmounts = std::map<std::string, int64_t>;

// Each struct has the `source` that it was read from, for reports and line numbers.
struct YunikornLimit {
  YamlValue source;
  std::vector<std::string> users;
  std::vector<std::string> groups;
  YunikornAmounts max;
  uint64_t max_apps = 0;  // 0 is no limit.
};

// What a queue and a child template both have.
struct YunikornSettings {
  YamlValue source;
  YunikornAmounts guaranteed;
  YunikornAmounts max;
  uint64_t max_apps = 0;
  std::map<std::string, Placed<std::string>> properties;
};

struct YunikornQueue {
  bool is_parent() const { return marked_parent || !children.empty(); }

  std::string name;
  bool marked_parent = false;
  YunikornSettings settings;
  std::optional<YunikornSettings> child_template;
  Placed<std::string> submit;
  Placed<std::string> admin;
  std::vector<YunikornLimit> limits;
  std::vector<YunikornQueue> children;
};

struct YunikornRule {
  YamlValue source;
  std::string name;  // In lower case.
  std::string value;
  bool create = false;
  std::string filter_type;
  std::vector<std::string> users;
  std::vector<std::string> groups;
  std::vector<YunikornRule> parent;  // One at most.
};

struct YunikornPartition {
  YamlValue source;
  std::string name;
  YunikornQueue root;
  std::vector<YunikornRule> rules;
  bool preemption = true;
};

// The queues.yaml that is the file, or that is in its ConfigMap or Helm values. The root is a list
// of documents, of which YuniKorn reads the first.
absl::StatusOr<std::unique_ptr<YamlDocument>> FindYunikornConfig(const SourceFile& file,
                                                                 ImportNotes& notes);

// These two report to the document what YuniKorn would refuse.
std::vector<YunikornPartition> ReadYunikornPartitions(const YamlValue& top);
void CheckYunikornPartition(const YunikornPartition& partition);

bool HasPositive(const YunikornAmounts& amounts);
bool IsYunikornQueueName(const std::string& name);
bool IsYunikornName(const std::string& name, Holder holder);
// Whether a filter takes a list of just this as a regular expression.
bool IsYunikornPattern(const std::string& name);

std::vector<DraftRule> YunikornRouting(const YunikornPartition& partition);

// Sets what the properties say, and notes those that have no equal.
void ApplyYunikornProperties(const YunikornSettings& source, bool preemption,
                             QueueSettings& settings, Policy& leaf_policy, ImportNotes& notes);

// Guarantees act as weights in YuniKorn. `max` is the nearest one on the parent's path, by kind.
void WeighByGuarantees(DraftQueue& parent, const NamedAmounts& max);

absl::StatusOr<Draft> ImportYunikorn(const SourceFile& source, const ImportOptions& options);

}  // namespace fairshare
