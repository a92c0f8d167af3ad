// What YuniKorn refuses in a file that it could decode.
#include <limits>
#include <set>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "config/import/yunikorn.h"
#include "config/routing_reader.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

// Only in the resources that the bound names.
void CheckWithin(const YunikornAmounts& amounts, const YunikornAmounts& bound,
                 const YamlValue& where, const char* what, const char* bound_name) {
  for (const auto& [name, amount] : amounts) {
    if (bound.contains(name) && amount > bound.at(name))
      where.Report(absl::StrCat(what, " of ", Quoted(name), " is above ", bound_name));
  }
}

// Returns what the queue is guaranteed, itself or through its children.
YunikornAmounts CheckYunikornResources(const YunikornQueue& queue, YunikornAmounts max) {
  const YunikornSettings& own = queue.settings;
  const YamlValue where = own.source["resources"];
  CheckWithin(own.guaranteed, own.max, where, "the guarantee", "the queue's max");
  CheckWithin(own.max, max, where, "the max", "that of a queue above");
  for (const auto& [name, amount] : own.max) max[name] = amount;
  YunikornAmounts sum;
  for (const YunikornQueue& child : queue.children) {
    for (const auto& [name, amount] : CheckYunikornResources(child, max))
      sum[name] += std::min(amount, std::numeric_limits<int64_t>::max() - sum[name]);
  }
  CheckWithin(sum, own.guaranteed, where, "the sum of the children's guarantees",
              "the queue's own");
  CheckWithin(sum, max, where, "the sum of the children's guarantees", "the queue's max");
  return HasPositive(own.guaranteed) ? own.guaranteed : sum;
}

struct InheritedCap {
  YunikornAmounts max;
  uint64_t max_apps = 0;
};
using InheritedCaps = std::map<std::pair<Holder, std::string>, InheritedCap>;

void CheckLimitNames(const YunikornLimit& limit, Holder holder, std::set<std::string>& seen) {
  const bool for_users = holder == Holder::kUser;
  const YamlValue where = limit.source[for_users ? "users" : "groups"];
  for (const std::string& name : for_users ? limit.users : limit.groups) {
    if (name != "*" && !IsYunikornName(name, holder))
      where.Report(Quoted(name) + " is not a valid name");
    if (name != "*" && seen.contains("*"))
      where.Report(Quoted(name) + " must come before the wildcard \"*\"");
    if (!seen.insert(name).second)
      where.Report(Quoted(name) + " already has a limit in this queue");
  }
  if (!for_users && !limit.groups.empty() && seen == std::set<std::string>{"*"})
    where.Report("the wildcard \"*\" needs a limit for a named group before it");
}

void CheckLimitAgainstAncestors(const YunikornLimit& limit, Holder holder,
                                const InheritedCaps& above, InheritedCaps& below) {
  for (const std::string& name : holder == Holder::kUser ? limit.users : limit.groups) {
    InheritedCap& cap = below[{holder, name}];
    for (const auto& [kind, amount] : limit.max) cap.max[kind] = amount;
    cap.max_apps = limit.max_apps;
    const auto bound = above.find({holder, above.contains({holder, name}) ? name : "*"});
    if (bound == above.end()) continue;
    CheckWithin(limit.max, bound->second.max, limit.source, "the limit",
                "the one in a queue above");
    const uint64_t most = bound->second.max_apps;
    if (most != 0 && (limit.max_apps == 0 || limit.max_apps > most)) {
      limit.source.Report(absl::StrCat("maxapplications for ", Quoted(name), " must be from 1 to ",
                                       most, ", the limit in a queue above"));
    }
  }
}

InheritedCaps CheckYunikornLimits(const YunikornQueue& queue, const InheritedCaps& above) {
  InheritedCaps below = above;
  std::map<Holder, std::set<std::string>> seen;
  for (const YunikornLimit& limit : queue.limits) {
    if (limit.users.empty() && limit.groups.empty())
      limit.source.Report("a limit needs users or groups");
    if (limit.max.empty() ? limit.max_apps == 0 : !HasPositive(limit.max))
      limit.source.Report("a limit needs maxapplications or maxresources, and that above 0");
    if (queue.settings.max_apps != 0 && limit.max_apps > queue.settings.max_apps)
      limit.source["maxapplications"].Report("it is above the queue's own");
    CheckWithin(limit.max, queue.settings.max, limit.source, "the limit", "the queue's max");
    for (const Holder holder : {Holder::kUser, Holder::kGroup}) {
      CheckLimitNames(limit, holder, seen[holder]);
      CheckLimitAgainstAncestors(limit, holder, above, below);
    }
  }
  return below;
}

void CheckYunikornQueue(const YunikornQueue& queue, const InheritedCaps& above) {
  for (const auto& [key, acl] :
       {std::pair("submitacl", queue.submit.value), std::pair("adminacl", queue.admin.value)}) {
    if (std::ranges::count(acl, ' ') > 1)
      queue.settings.source[key].Report(
          "it may have only one space, between the users and the groups");
  }
  const InheritedCaps own =
      queue.limits.empty() ? InheritedCaps() : CheckYunikornLimits(queue, above);
  std::set<std::string> names;
  const uint64_t max_apps = queue.settings.max_apps;
  for (const YunikornQueue& child : queue.children) {
    const YamlValue& source = child.settings.source;
    if (!IsYunikornQueueName(child.name))
      source["name"].Report(Quoted(child.name) + " must be 1 to 64 letters, digits or _:#/@-");
    if (!names.insert(absl::AsciiStrToLower(child.name)).second)
      source["name"].Report(Quoted(child.name) +
                            " is also the name of a sibling, in some letter case");
    if (max_apps != 0 && (child.settings.max_apps == 0 || child.settings.max_apps > max_apps))
      source["maxapplications"].Report(
          absl::StrCat("it must be from 1 to the parent's ", max_apps));
    CheckYunikornQueue(child, queue.limits.empty() ? above : own);
  }
}

void CheckYunikornFilter(const YunikornRule& rule) {
  const YamlValue filter = rule.source["filter"];
  const std::string type = absl::AsciiStrToLower(rule.filter_type);
  if (!type.empty() && type != "allow" && type != "deny")
    filter["type"].Report(Quoted(type) + " is not allow or deny");
  for (const auto& [holder, names] :
       {std::pair(Holder::kUser, rule.users), std::pair(Holder::kGroup, rule.groups)}) {
    if (names.size() != 1 || IsYunikornName(names[0], holder)) continue;
    if (!IsYunikornPattern(names[0]) || !ParsePattern(names[0]).ok())
      filter.Report(Quoted(names[0]) + " is neither a name nor a regular expression");
  }
}

// The start of a rule's path that is the same for every app.
struct FixedPart {
  std::string path;
  bool is_whole = true;
};

FixedPart CheckYunikornRule(const YunikornRule& rule) {
  FixedPart fixed =
      rule.parent.empty() ? FixedPart{"root"} : CheckYunikornRule(rule.parent.front());
  CheckYunikornFilter(rule);
  const std::vector<std::string> known = {"provided", "user", "fixed", "tag"};
  if (std::ranges::count(known, rule.name) == 0)
    rule.source["name"].Report("unknown rule " + Quoted(rule.name) + Suggestion(rule.name, known));
  if (rule.value.empty() && (rule.name == "fixed" || rule.name == "tag")) {
    rule.source.Report("the rule " + rule.name + " needs a value");
  } else if (rule.name == "fixed") {
    const std::vector<std::string> parts = absl::StrSplit(rule.value, '.');
    if (!std::ranges::all_of(parts, IsYunikornQueueName))
      rule.source["value"].Report(Quoted(rule.value) + " is not a valid path");
    if (!rule.parent.empty() && absl::StartsWithIgnoreCase(rule.value, "root"))
      rule.source["value"].Report("a path that starts with root cannot have a parent rule");
    if (fixed.is_whole)
      fixed.path = rule.value.starts_with("root") ? rule.value : fixed.path + "." + rule.value;
    return fixed;
  }
  return {rule.parent.empty() ? "" : fixed.path, false};
}

// YuniKorn compares the path in lower case with the names as written, and goes by `parent: true`.
void CheckFixedPart(const YunikornRule& rule, const FixedPart& fixed, const YunikornQueue& root) {
  const YunikornQueue* queue = nullptr;
  for (const absl::string_view part : absl::StrSplit(fixed.path, '.')) {
    const std::string name = absl::AsciiStrToLower(part);
    if (queue != nullptr && !queue->is_parent()) {
      rule.source.Report(Quoted(fixed.path) + " would be under a leaf");
      return;
    }
    const std::span<const YunikornQueue> choices =
        queue == nullptr ? std::span(&root, 1) : std::span(queue->children);
    const auto found = std::ranges::find(choices, name, &YunikornQueue::name);
    if (found == choices.end()) {
      if (!rule.create)
        rule.source.Report("there is no queue " + Quoted(absl::AsciiStrToLower(fixed.path)) +
                           ", and create is false");
      return;
    }
    queue = &*found;
  }
  if (queue->marked_parent == fixed.is_whole)
    rule.source.Report(Quoted(fixed.path) +
                       (fixed.is_whole ? " is not a leaf" : " needs `parent: true`"));
}

}  // namespace

bool HasPositive(const YunikornAmounts& amounts) {
  return std::ranges::any_of(amounts, [](const auto& entry) { return entry.second > 0; });
}

bool IsYunikornQueueName(const std::string& name) {
  static const RE2 kForm(R"([\w:#/@-]{1,64})");
  return RE2::FullMatch(name, kForm);
}

bool IsYunikornName(const std::string& name, Holder holder) {
  static const RE2 kUser(R"([_a-zA-Z][\w:#/.@-]*\$?)");
  static const RE2 kGroup(R"([_a-zA-Z][\w:.-]*)");
  return RE2::FullMatch(name, holder == Holder::kUser ? kUser : kGroup);
}

bool IsYunikornPattern(const std::string& name) {
  return name.find_first_of("^$*+?()[{}|") != std::string::npos;
}

void CheckYunikornPartition(const YunikornPartition& partition) {
  const YamlValue resources = partition.root.settings.source["resources"];
  if (!resources["guaranteed"].is_null() || !resources["max"].is_null())
    resources.Report("the root queue cannot have any; its max is the sum of the nodes");
  CheckYunikornResources(partition.root, {});
  CheckYunikornQueue(partition.root, {});
  for (const YunikornRule& rule : partition.rules) {
    const FixedPart fixed = CheckYunikornRule(rule);
    if (!fixed.path.empty()) CheckFixedPart(rule, fixed, partition.root);
  }
}

}  // namespace fairshare
