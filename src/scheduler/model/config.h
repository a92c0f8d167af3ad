// A queue file that has been checked, as plain structs.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "resources/amounts.h"

namespace re2 {
class RE2;
}  // namespace re2

namespace fairshare {

enum class Policy : uint8_t { kDrf, kFair, kFifo };

inline constexpr std::array kPolicyNames = {"drf", "fair", "fifo"};

inline const char* PolicyName(Policy policy) { return kPolicyNames[static_cast<size_t>(policy)]; }

// Among whom a leaf divides its share.
enum class ShareBy : uint8_t { kUser, kApp };
inline constexpr std::array kShareByNames = {"user", "app"};

// Where the file says something, for explanations. Moving a setting does not change it.
struct SourceLine {
  int number = 0;

  bool operator==(const SourceLine& /*other*/) const { return true; }
};

// A `min` or a `max`. A kind is in at most one of the two maps.
struct Bound {
  bool empty() const { return amounts.empty() && percents.empty(); }
  bool operator==(const Bound&) const = default;

  NamedAmounts amounts;
  NamedAmounts percents;  // Of the cluster.
  SourceLine line;
};

// "*" stands for anybody.
struct AccessList {
  bool Has(const std::string& user, const std::vector<std::string>& user_groups) const {
    const auto lists = [](const std::vector<std::string>& names, const std::string& name) {
      return std::ranges::any_of(
          names, [&](const std::string& listed) { return listed == name || listed == "*"; });
    };
    return lists(users, user) || std::ranges::any_of(user_groups, [&](const std::string& group) {
             return lists(groups, group);
           });
  }
  bool operator==(const AccessList&) const = default;

  std::vector<std::string> users;
  std::vector<std::string> groups;
};

// Whose usage an account adds up, and so whom a limit holds for.
enum class Holder : uint8_t {
  kUser,
  kGroup,
  kEveryone,  // For a queue's own `max_apps`.
  kApp,       // For `max_per_app`.
  kDrivers,   // For `max_driver_share`.
};

// Every kind of limit but a queue's `max` and `max_allocation`. It holds over the queue's subtree.
struct Limit {
  Holder holder = Holder::kUser;
  std::string name = "*";  // "*" is each holder that has no limit of its own here.
  Bound max;
  std::optional<int64_t> max_apps;
  double driver_share = 0;  // Of the steady share, for kDrivers.
  SourceLine line;

  bool operator==(const Limit&) const = default;
};

// The settings that a queue takes from its parent unless it has its own.
struct RequestRules {
  NamedAmounts default_resources;
  std::optional<absl::Duration> default_time_limit;
  std::optional<absl::Duration> max_time_limit;
  std::optional<int32_t> max_priority;

  bool operator==(const RequestRules&) const = default;
};

// How a queue gets room on a full cluster, and how it gives room up. All are inherited.
struct ContentionRules {
  bool preempts() const {
    return std::min({min_after, share_after, priority_after}) != absl::InfiniteDuration();
  }
  absl::Duration hold_after = absl::ZeroDuration();
  absl::Duration hold_limit = absl::Hours(2);

  // As a claimant. Each trigger is off while it is infinite.
  absl::Duration min_after = absl::InfiniteDuration();
  absl::Duration share_after = absl::InfiniteDuration();
  absl::Duration priority_after = absl::InfiniteDuration();
  double threshold = 1;

  // As a victim.
  bool preemptible = true;
  absl::Duration grace = absl::Seconds(15);
  absl::Duration min_runtime = absl::ZeroDuration();

  bool operator==(const ContentionRules&) const = default;
};

// One queue's settings, with inherited ones filled in.
struct QueueSettings {
  // What a child starts from.
  QueueSettings ForChild(std::string child_name) const {
    return {.name = std::move(child_name),
            .policy = policy,
            .share_by = share_by,
            .half_life = half_life,
            .rules = rules,
            .contention = contention};
  }
  bool divides_among_users() const { return share_by == ShareBy::kUser && policy != Policy::kFifo; }
  bool operator==(const QueueSettings&) const = default;

  std::string name;
  Policy policy = Policy::kDrf;
  ShareBy share_by = ShareBy::kUser;
  double weight = 1;
  Bound min;
  Bound max;
  std::optional<absl::Duration> half_life;  // Of its children's past usage.
  RequestRules rules;
  ContentionRules contention;
  Bound max_allocation;
  std::vector<Limit> limits;
  std::optional<AccessList> submit;
  AccessList admin;
  std::vector<QueueSettings> child_template;  // One at most.
};

struct QueueSpec {
  bool is_leaf() const { return children.empty() && settings.child_template.empty(); }
  bool operator==(const QueueSpec&) const = default;

  QueueSettings settings;
  std::vector<QueueSpec> children;
};

// A regular expression that may match any part of a text. An empty one is not set.
struct Pattern {
  bool operator==(const Pattern& other) const { return text == other.text; }

  std::string text;
  std::shared_ptr<const re2::RE2> compiled;
};

// One `if` or `unless` of a routing rule. An app matches if any of the parts does.
struct RuleCondition {
  bool negated = false;
  AccessList names;
  Pattern user_like;
  Pattern group_like;
  Pattern requested_like;

  bool operator==(const RuleCondition&) const = default;
};

// Why a rule's queue may not do, other than that it is missing.
enum class RoutingMiss : uint8_t { kBarred, kParent, kUnderLeaf, kUnderCreatedLeaf };
inline constexpr std::array kRoutingMissNames = {"barred", "parent", "under_leaf",
                                                 "under_created_leaf"};

struct RoutingRule {
  std::string to;  // A path with placeholders such as {user} in it.
  bool create = false;
  std::optional<int64_t> create_levels;
  bool declared_only = false;
  bool or_next = false;
  std::vector<RoutingMiss> refuse_if;
  bool reject = false;
  std::vector<RuleCondition> conditions;  // All must hold.
  SourceLine line;

  bool operator==(const RoutingRule&) const = default;
};

struct Config {
  std::map<std::string, Unit> kinds;  // Beyond the built-in ones.
  QueueSpec root;
  std::vector<RoutingRule> routing;
  std::string file;  // Its name, for explanations.

  bool operator==(const Config&) const = default;
};

}  // namespace fairshare
