// YARN's allocation file as plain structs, and the steps from its text to a draft. What either
// Hadoop 3.2 or a later version loads is accepted. Where they differ in meaning, 3.2 is followed.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/import/draft.h"
#include "config/import/import.h"
#include "config/import/yarn_values.h"

namespace fairshare {

template <typename Value>
using YarnSetting = std::optional<Placed<Value>>;

struct YarnQueue {
  std::string name;      // As we can have it.
  std::string own_name;  // As YARN has it.
  int line = 0;
  bool is_parent = false;
  bool is_declared = true;
  YarnSetting<double> weight;
  YarnSetting<YarnResources> min;
  YarnSetting<YarnResources> max;
  YarnSetting<YarnResources> max_child;
  YarnSetting<YarnResources> max_container;
  YarnSetting<int64_t> max_apps;
  YarnSetting<double> max_am_share;
  YarnSetting<YarnPolicy> policy;
  YarnSetting<absl::Duration> min_timeout;
  YarnSetting<absl::Duration> fair_timeout;
  YarnSetting<double> threshold;
  YarnSetting<bool> preemptible;
  YarnSetting<PeerAcl> submit;
  YarnSetting<PeerAcl> admin;
  std::vector<YarnQueue> children;
  std::map<std::string, size_t> child_positions;  // By own name.
  ImportNotes notes;
};

struct YarnRule {
  enum class Type : uint8_t {
    kSpecified,
    kUser,
    kPrimaryGroup,
    kSecondaryGroup,
    kNestedUser,
    kDefault,
    kReject
  };

  Type type = Type::kReject;
  bool create = true;
  std::string queue;            // For kDefault.
  std::vector<YarnRule> inner;  // One, for kNestedUser.
  int line = 0;
  ImportNotes notes;
};

struct YarnFile {
  YarnQueue root;
  YarnQueue defaults;  // The top-level settings, as those of a queue.
  std::map<std::string, Placed<int64_t>> user_max_apps;
  YarnSetting<int64_t> default_user_max_apps;
  std::vector<YarnRule> rules;                // None if it has no placement policy.
  std::map<std::string, int> resource_lines;  // Where each resource is first named.
};

// What matters of yarn-site.xml.
struct YarnSite {
  bool user_as_default_queue = true;
  bool allow_undeclared_pools = true;
  std::optional<bool> preemption;  // Unknown without the file.
  std::optional<absl::Duration> wait_before_kill;
  NamedAmounts max_allocation;
  ImportNotes notes;
};

absl::StatusOr<YarnFile> ReadYarnFile(const SourceFile& source);
absl::StatusOr<YarnSite> ReadYarnSite(const SourceFile& source);
std::vector<DraftRule> YarnRouting(const YarnFile& file, const YarnSite& site);
absl::StatusOr<Draft> ImportYarn(const SourceFile& source, const ImportOptions& options);

}  // namespace fairshare
