// YuniKorn's placement rules as routing.
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/limits.h"
#include "base/text.h"
#include "config/import/yunikorn.h"

namespace fairshare {
namespace {

// One of the ways in which a rule and its parent rules make a path.
struct YunikornPath {
  std::string to;
  std::vector<RuleCondition> conditions;
  int64_t new_levels = 0;  // How many of the last may be made.
  bool has_parent_rule = false;
  bool all_may_be_new = true;
};

const YunikornQueue* FindDeclared(const YunikornQueue& root, const std::string& path) {
  const YunikornQueue* queue = &root;
  const std::vector<std::string> names = absl::StrSplit(path, '.');
  for (size_t i = 1; i < names.size(); ++i) {
    const auto child = std::ranges::find_if(queue->children, [&](const YunikornQueue& candidate) {
      return absl::EqualsIgnoreCase(candidate.name, names[i]);
    });
    if (child == queue->children.end()) return nullptr;
    queue = &*child;
  }
  return queue;
}

void AddFilterNames(const std::vector<std::string>& names, Holder holder, int line,
                    RuleCondition& condition, ImportNotes& notes) {
  const bool for_users = holder == Holder::kUser;
  if (names.size() == 1 && IsYunikornPattern(names[0])) {
    // The group keeps spaces at its ends from being trimmed.
    const bool has_spaces = absl::StripAsciiWhitespace(names[0]) != names[0];
    (for_users ? condition.user_like : condition.group_like).text =
        has_spaces ? "(" + names[0] + ")" : names[0];
    return;
  }
  for (const std::string& name : names) {
    if (IsYunikornName(name, holder) && IsListable(name)) {
      (for_users ? condition.names.users : condition.names.groups).push_back(name);
    } else {
      notes.Add(line, Quoted(name), " is left out of the filter: it can match nobody");
    }
  }
}

std::vector<RuleCondition> FilterOf(const YunikornRule& rule, ImportNotes& notes) {
  const int line = rule.source["filter"].line();
  RuleCondition condition{.negated = rule.filter_type == "deny"};
  if (!condition.negated && absl::EqualsIgnoreCase(rule.filter_type, "deny"))
    notes.Add(line, "YuniKorn takes ", Quoted(rule.filter_type),
              " as allow; only deny in lower case denies");
  if (rule.users.empty() && rule.groups.empty()) {
    if (!condition.negated) return {};
    condition.names.users = {"*"};
  }
  AddFilterNames(rule.users, Holder::kUser, line, condition, notes);
  AddFilterNames(rule.groups, Holder::kGroup, line, condition, notes);
  return {condition};
}

// What the rule itself adds to the path.
std::string OwnPart(const YunikornRule& rule, ImportNotes& notes) {
  if (rule.name == "user") return "{user}";
  if (rule.name == "provided") return "{requested}";
  if (rule.name == "fixed") return absl::AsciiStrToLower(rule.value);
  notes.Add(rule.source.line(), "the tag ", Quoted(rule.value),
            " becomes a label, which apps give with --labels",
            rule.value == "namespace"
                ? "; quotas from a namespace's annotations have no equal"
                : "; its value is one name, and cannot be a path such as root.a");
  // Braces would end the placeholder, and empty ones make the path unusable.
  return "{label:" + (rule.value.find_first_of("{}") == std::string::npos ? rule.value : "") + "}";
}

std::vector<YunikornPath> PathsOf(const YunikornRule& rule, ImportNotes& notes) {
  const std::string part = OwnPart(rule, notes);
  const bool is_fixed = rule.name == "fixed";
  const bool is_provided = rule.name == "provided";
  std::vector<YunikornPath> paths = {{.to = "root"}};
  if (!rule.parent.empty()) paths = PathsOf(rule.parent.front(), notes);
  for (YunikornPath& path : paths) {
    path.has_parent_rule = !rule.parent.empty();
    // YuniKorn does not see the bare root as a full path.
    if (path.has_parent_rule && path.to == "root") path = {"root.root", path.conditions, 1, true};
    const bool is_full = is_provided ? rule.parent.empty()
                                     : is_fixed && (part == "root" || part.starts_with("root."));
    path.to = is_full ? part : absl::StrCat(path.to, ".", part);
    path.new_levels += is_fixed ? std::ranges::count(part, '.') + (is_full ? 0 : 1) : 1;
  }
  if (is_provided && !rule.parent.empty()) {
    // A full path skips the parent rule.
    const Pattern from_root{R"(^root\.)"};
    for (YunikornPath& path : paths)
      path.conditions.push_back({.negated = true, .requested_like = from_root});
    paths.push_back({.to = part, .conditions = {{.requested_like = from_root}}, .new_levels = 1});
  }
  const std::vector<RuleCondition> filter = FilterOf(rule, notes);
  for (YunikornPath& path : paths) {
    path.conditions.insert(path.conditions.end(), filter.begin(), filter.end());
    if (!rule.create) path = {path.to, path.conditions, 0, path.has_parent_rule, false};
  }
  return paths;
}

RoutingRule ToRoutingRule(const YunikornPath& path, const YunikornQueue& root, bool is_last) {
  const bool is_requested = absl::StrContains(path.to, "{requested}");
  RoutingRule rule{.to = path.to,
                   .create = path.new_levels > 0,
                   .or_next = is_requested && !is_last,
                   .conditions = path.conditions};
  const YunikornQueue* const parent = FindDeclared(root, path.to.substr(0, path.to.rfind('.')));
  if (path.to != "{requested}" && parent != nullptr && parent->is_parent() &&
      !path.to.starts_with('{'))
    return rule;
  if (rule.create && !path.all_may_be_new) {
    rule.create_levels = std::min<int64_t>(path.new_levels, limits::kTreeDepth);
  } else if (rule.create && is_requested) {
    rule.create_levels = limits::kTreeDepth;
  }
  if (!is_last && (path.has_parent_rule || rule.create))
    rule.refuse_if = {RoutingMiss::kUnderLeaf, RoutingMiss::kUnderCreatedLeaf};
  return rule;
}

}  // namespace

std::vector<DraftRule> YunikornRouting(const YunikornPartition& partition) {
  std::vector<YunikornRule> rules = partition.rules;
  if (rules.empty()) rules.push_back({.source = partition.source, .name = "provided"});
  const YunikornQueue* const fallback = FindDeclared(partition.root, "root.default");
  const bool has_fallback = fallback != nullptr && !fallback->is_parent();
  std::vector<DraftRule> routing;
  for (const YunikornRule& source : rules) {
    ImportNotes notes;
    const std::vector<YunikornPath> paths = PathsOf(source, notes);
    for (const YunikornPath& path : paths) {
      const bool is_last = !has_fallback && &source == &rules.back() && &path == &paths.back();
      routing.push_back(WritableOrRefusing(
          {ToRoutingRule(path, partition.root, is_last), std::exchange(notes, {})},
          source.source.line()));
    }
    if (routing.size() > limits::kRoutingRules) {
      source.source.Report(
          absl::StrCat("there are more than the limit of ", limits::kRoutingRules, " rules"));
      break;
    }
  }
  const RoutingRule& last = routing.back().rule;
  if (has_fallback && (last.to != "root.default" || !last.conditions.empty()))
    routing.push_back({.rule = {.to = "root.default"}});
  return routing;
}

}  // namespace fairshare
