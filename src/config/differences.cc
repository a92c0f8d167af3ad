#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "config/review.h"
#include "config/routing_reader.h"
#include "scheduler/inspect/core_view.h"

namespace fairshare {
namespace {

// Settings in words, by key. Those that are not set are left out.
using Wording = std::map<std::string, std::string>;

std::string BoundWords(const Bound& bound, const KindTable& kinds) {
  std::string text = kinds.Format(bound.amounts);
  for (const auto& [kind, percent] : bound.percents)
    absl::StrAppend(&text, text.empty() ? "" : ",", kind, "=", percent, "%");
  return text;
}

std::string ListWords(const AccessList& list) {
  return absl::StrCat("users [", absl::StrJoin(list.users, ","), "] groups [",
                      absl::StrJoin(list.groups, ","), "]");
}

void AddLimit(const Limit& limit, const KindTable& kinds, Wording& words) {
  constexpr std::array kKeys = {"limit of user ", "limit of group ", "max_apps", "max_per_app",
                                "max_driver_share"};
  const bool named = limit.holder == Holder::kUser || limit.holder == Holder::kGroup;
  std::string text = limit.holder == Holder::kDrivers ? absl::StrCat(limit.driver_share)
                                                      : BoundWords(limit.max, kinds);
  if (limit.max_apps)
    absl::StrAppend(&text, text.empty() ? "" : ",", named ? "apps=" : "", *limit.max_apps);
  words[absl::StrCat(kKeys[static_cast<size_t>(limit.holder)], named ? limit.name : "")] = text;
}

Wording WordsFor(const QueueSettings& settings, const KindTable& kinds) {
  const auto span = [](const std::optional<absl::Duration>& time) {
    return time ? DurationText(*time) : "";
  };
  const auto delay = [](absl::Duration time) {
    return time == absl::InfiniteDuration() ? "off" : DurationText(time);
  };
  const RequestRules& rules = settings.rules;
  const ContentionRules& contention = settings.contention;
  Wording words = {{"name", settings.name},
                   {"policy", PolicyName(settings.policy)},
                   {"share_by", kShareByNames[static_cast<size_t>(settings.share_by)]},
                   {"weight", absl::StrCat(settings.weight)},
                   {"min", BoundWords(settings.min, kinds)},
                   {"max", BoundWords(settings.max, kinds)},
                   {"max_allocation", BoundWords(settings.max_allocation, kinds)},
                   {"history", span(settings.half_life)},
                   {"default_resources", kinds.Format(rules.default_resources)},
                   {"default_time_limit", span(rules.default_time_limit)},
                   {"max_time_limit", span(rules.max_time_limit)},
                   {"max_priority", rules.max_priority ? absl::StrCat(*rules.max_priority) : ""},
                   {"hold_after", delay(contention.hold_after)},
                   {"hold_limit", delay(contention.hold_limit)},
                   {"preemptible", contention.preemptible ? "true" : "false"},
                   {"preemption.min_after", delay(contention.min_after)},
                   {"preemption.share_after", delay(contention.share_after)},
                   {"preemption.priority_after", delay(contention.priority_after)},
                   {"preemption.threshold", absl::StrCat(contention.threshold)},
                   {"preemption.grace", delay(contention.grace)},
                   {"preemption.min_runtime", delay(contention.min_runtime)},
                   {"submit", settings.submit ? ListWords(*settings.submit) : ""},
                   {"admin", settings.admin == AccessList() ? "" : ListWords(settings.admin)}};
  for (const Limit& limit : settings.limits) AddLimit(limit, kinds, words);
  for (const QueueSettings& created : settings.child_template) {
    for (const auto& [key, text] : WordsFor(created, kinds)) words["child_template." + key] = text;
  }
  return words;
}

std::string ConditionWords(const RuleCondition& condition) {
  std::string words =
      absl::StrCat(condition.negated ? " unless " : " if ", ListWords(condition.names));
  for (const auto& [key, pattern] : kPatternKeys) {
    if (!(condition.*pattern).text.empty())
      absl::StrAppend(&words, " ", key, " ", (condition.*pattern).text);
  }
  return words;
}

std::string RoutingWords(const std::vector<RoutingRule>& rules) {
  return absl::StrJoin(rules, "; ", [](std::string* out, const RoutingRule& rule) {
    absl::StrAppend(out, rule.reject ? "reject" : rule.to, rule.create ? " (create)" : "",
                    rule.declared_only ? " (declared only)" : "", rule.or_next ? " (or next)" : "");
    if (rule.create_levels) absl::StrAppend(out, " (create_levels ", *rule.create_levels, ")");
    for (const RoutingMiss miss : rule.refuse_if)
      absl::StrAppend(out, " (refuse if ", kRoutingMissNames[static_cast<size_t>(miss)], ")");
    for (const RuleCondition& condition : rule.conditions) *out += ConditionWords(condition);
  });
}

class Comparison {
 public:
  Comparison(const Config& before, const Config& after)
      : old_kinds_(KindsOf(before)), new_kinds_(KindsOf(after)) {
    for (const auto& [kind, unit] : after.kinds) {
      if (!before.kinds.contains(kind)) changes.push_back({.line = "+ resource " + kind});
    }
    for (const auto& [kind, unit] : before.kinds) {
      if (!after.kinds.contains(kind)) changes.push_back({.line = "- resource " + kind});
    }
    Note({.line = "routing:"}, RoutingWords(before.routing), RoutingWords(after.routing));
    Compare(before.root, after.root, "root");
  }

  std::vector<ConfigChange> changes;

 private:
  using enum ConfigChange::Type;

  void Note(ConfigChange change, const std::string& before, const std::string& after) {
    if (before == after) return;
    absl::StrAppend(&change.line, " ", before.empty() ? "none" : before, " -> ",
                    after.empty() ? "none" : after);
    changes.push_back(std::move(change));
  }

  void NoteAll(ConfigChange::Type type, const QueueSpec& queue, const std::string& path) {
    changes.push_back({type, path, (type == kQueueAdded ? "+ " : "- ") + path});
    for (const QueueSpec& child : queue.children)
      NoteAll(type, child, absl::StrCat(path, ".", child.settings.name));
  }

  void Compare(const QueueSpec& before, const QueueSpec& after, const std::string& path) {
    if (before.settings != after.settings) {
      Wording old_words = WordsFor(before.settings, old_kinds_);
      Wording new_words = WordsFor(after.settings, new_kinds_);
      for (const auto& [key, text] : old_words) new_words.try_emplace(key);
      for (const auto& [key, text] : new_words)
        Note({kQueueChanged, path, absl::StrCat(path, ": ", key)}, old_words[key], text);
    }
    std::map<std::string, const QueueSpec*> unmatched;
    for (const QueueSpec& child : before.children)
      unmatched[absl::AsciiStrToLower(child.settings.name)] = &child;
    for (const QueueSpec& child : after.children) {
      const std::string child_path = absl::StrCat(path, ".", child.settings.name);
      if (const auto old = unmatched.extract(absl::AsciiStrToLower(child.settings.name))) {
        Compare(*old.mapped(), child, child_path);
      } else {
        NoteAll(kQueueAdded, child, child_path);
      }
    }
    for (const auto& [name, child] : unmatched)
      NoteAll(kQueueRemoved, *child, absl::StrCat(path, ".", child->settings.name));
  }

  KindTable old_kinds_;
  KindTable new_kinds_;
};

}  // namespace

std::vector<ConfigChange> ConfigChanges(const Config& before, const Config& after) {
  return Comparison(before, after).changes;
}

std::vector<std::string> Differences(const Config& before, const Config& after) {
  std::vector<std::string> lines;
  for (ConfigChange& change : ConfigChanges(before, after)) lines.push_back(std::move(change.line));
  return lines;
}

}  // namespace fairshare
