// YARN's placement rules as routing.
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/limits.h"
#include "config/import/yarn.h"

namespace fairshare {
namespace {

struct DeclaredPath {
  std::string path = "root";  // With the names that queues have here.
  bool passes_a_leaf = false;
};

DeclaredPath FollowPath(const YarnQueue& root, absl::string_view written) {
  DeclaredPath followed;
  const YarnQueue* queue = &root;
  for (const absl::string_view part :
       absl::StrSplit(absl::StripPrefix(written.empty() ? "default" : written, "root."), '.')) {
    const std::string name(part);
    followed.passes_a_leaf |= queue != nullptr && !queue->is_parent;
    const bool declared = queue != nullptr && queue->child_positions.contains(name);
    queue = declared ? &queue->children[queue->child_positions.at(name)] : nullptr;
    absl::StrAppend(&followed.path, ".", declared ? queue->name : name);
  }
  return followed;
}

// Empty if the rule rejects.
std::string YarnTarget(const YarnRule& rule, const YarnQueue& root) {
  using enum YarnRule::Type;
  switch (rule.type) {
    case kSpecified:
      return "{requested}";
    case kUser:
      return "root.{user}";
    case kPrimaryGroup:
      return "root.{first_group}";
    case kSecondaryGroup:
      return "root.{other_group}";
    case kDefault:
      // Braces would make a placeholder of it.
      return absl::StrContains(rule.queue, '{') ? "" : FollowPath(root, rule.queue).path;
    case kNestedUser: {
      const std::string parent = YarnTarget(rule.inner.front(), root);
      return parent.empty() ? "" : parent + ".{user}";
    }
    default:
      return "";
  }
}

// How many of the path's last levels need not be declared, or nothing for all.
std::optional<int64_t> UndeclaredLevels(const YarnRule& rule) {
  if (!rule.create || rule.type == YarnRule::Type::kSecondaryGroup) return 0;
  if (rule.inner.empty()) return std::nullopt;
  const std::optional<int64_t> above = UndeclaredLevels(rule.inner.front());
  return above ? std::optional(*above + 1) : std::nullopt;
}

bool MayCreate(const YarnRule& rule) {
  return rule.type != YarnRule::Type::kReject && UndeclaredLevels(rule) != 0;
}

std::vector<YarnRule> RulesOfSite(const YarnSite& site) {
  using enum YarnRule::Type;
  std::vector<YarnRule> rules = {{.type = kSpecified, .create = site.allow_undeclared_pools}};
  if (site.user_as_default_queue)
    rules.push_back({.type = kUser, .create = site.allow_undeclared_pools});
  if (!site.user_as_default_queue || !site.allow_undeclared_pools)
    rules.push_back({.type = kDefault});
  if (!site.preemption.has_value()) {
    rules.front().notes.Add(0,
                            "the file has no placement policy, so YARN's default one is assumed; "
                            "give --yarn-site if yours changes it");
  }
  return rules;
}

// YARN goes on to the next rule only when this one gives no queue.
void LimitPassing(const YarnRule& source, const YarnQueue& root, RoutingRule& rule) {
  rule.or_next =
      absl::StrContains(rule.to, "{requested}") && (!rule.create || !source.inner.empty());
  if (!rule.or_next && absl::StrContains(rule.to, "{requested}")) return;
  rule.refuse_if = {RoutingMiss::kBarred, RoutingMiss::kParent};
  if (source.inner.empty() || UndeclaredLevels(source)) return;
  rule.refuse_if.push_back(RoutingMiss::kUnderCreatedLeaf);
  if (FollowPath(root, source.inner.front().queue).passes_a_leaf)
    rule.refuse_if.push_back(RoutingMiss::kUnderLeaf);
}

}  // namespace

std::vector<DraftRule> YarnRouting(const YarnFile& file, const YarnSite& site) {
  const std::vector<YarnRule> rules = file.rules.empty() ? RulesOfSite(site) : file.rules;
  const bool any_creates = std::ranges::any_of(rules, [&](const YarnRule& rule) {
    // A queue that is there from the start is not created.
    return MayCreate(rule) && (YarnTarget(rule, file.root) != "root.default" ||
                               !file.root.child_positions.contains("default"));
  });
  std::vector<DraftRule> routing;
  for (const YarnRule& source : rules) {
    DraftRule draft{.rule = {.to = YarnTarget(source, file.root)}, .notes = source.notes};
    RoutingRule& rule = draft.rule;
    rule.reject = rule.to.empty();
    if (rule.reject && source.type != YarnRule::Type::kReject)
      draft.notes.Add(source.line,
                      "this rule gives no queue that can be written, so it refuses every app");
    if (!rule.reject) {
      const std::optional<int64_t> levels = UndeclaredLevels(source);
      rule.create = levels != 0;
      if (rule.create) rule.create_levels = levels;
      if (!levels && absl::StrContains(rule.to, "{requested}"))
        rule.create_levels = limits::kTreeDepth;
      rule.declared_only = levels && any_creates;
      if (rule.to == "{requested}" && !rule.create &&
          !std::ranges::all_of(file.root.children, &YarnQueue::is_declared))
        rule.conditions = {{.negated = true, .requested_like = {R"((?i)^(root\.)?default$)"}}};
      if (&source != &rules.back()) LimitPassing(source, file.root, rule);
    }
    routing.push_back(WritableOrRefusing(std::move(draft), source.line));
  }
  return routing;
}

}  // namespace fairshare
