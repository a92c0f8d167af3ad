#include "scheduler/tables/routing.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/queue_path.h"
#include "base/status.h"
#include "base/text.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

std::string FirstLeafPath(const Queue& queue) {
  return queue.children.empty() ? queue.path : FirstLeafPath(*queue.children.front());
}

// A name must stay one level of a path. YARN spells a dot the same way.
std::string AsOneLevel(const std::string& name) {
  return absl::StrReplaceAll(name, {{".", "_dot_"}});
}

bool IsNamedAfter(const Queue& queue, const std::string& user) {
  return queue.settings.name == Composed(AsOneLevel(user)) &&
         std::ranges::count(queue.settings.submit->users, "{user}") > 0;
}

absl::Status CheckMaySubmit(const Queue& queue, const AppSettings& app) {
  const Queue* deciding = &queue;
  while (deciding != nullptr && !deciding->settings.submit) deciding = deciding->parent;
  if (deciding == nullptr || deciding->settings.submit->Has(app.user, app.groups) ||
      IsNamedAfter(*deciding, app.user) || Administers(queue, app.user, app.groups))
    return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "user ", Quoted(app.user), " may not submit to ", queue.path, ": the `submit` list of ",
      deciding->path, " has neither them nor their groups"));
}

bool IsMet(const RuleCondition& condition, const AppSpec& app) {
  const auto like = [](const Pattern& pattern, const std::string& text) {
    return pattern.compiled != nullptr && RE2::PartialMatch(text, *pattern.compiled);
  };
  const AppSettings& who = app.settings;
  const bool matches =
      condition.names.Has(who.user, who.groups) || like(condition.user_like, who.user) ||
      like(condition.requested_like, app.queue) ||
      std::ranges::any_of(
          who.groups, [&](const std::string& group) { return like(condition.group_like, group); });
  return matches != condition.negated;
}

// The first group after the user's first for which `parent` has a child in the file.
std::optional<std::string> OtherGroup(const QueueTree& tree, const std::string& parent,
                                      const std::vector<std::string>& groups) {
  for (size_t i = 1; i < groups.size(); ++i) {
    const Queue* const queue = tree.Find(parent + AsOneLevel(groups[i]));
    if (queue != nullptr && queue->origin == QueueOrigin::kFile) return AsOneLevel(groups[i]);
  }
  return std::nullopt;
}

// One path for each of the user's groups if it names {group}, and none if a value is missing.
std::vector<std::string> Expansions(const QueueTree& tree, const std::string& pattern,
                                    const AppSpec& app) {
  std::vector<std::pair<std::string, std::string>> values = {
      {"{group}", ""},

      {"{user}", AsOneLevel(app.settings.user)},
      {"{requested}", app.queue}};
  for (size_t at = pattern.find("{label:"); at != std::string::npos;
       at = pattern.find("{label:", at + 1)) {
    const std::string placeholder = pattern.substr(at, pattern.find('}', at) - at + 1);
    const auto label = app.settings.labels.find(placeholder.substr(7, placeholder.size() - 8));
    if (label == app.settings.labels.end() || label->second.empty()) return {};
    values.emplace_back(placeholder, AsOneLevel(label->second));
  }
  if (app.queue.empty() && absl::StrContains(pattern, "{requested}")) return {};
  const std::vector<std::string>& groups = app.settings.groups;
  if (absl::StrContains(pattern, "{first_group}")) {
    if (groups.empty()) return {};
    values.emplace_back("{first_group}", AsOneLevel(groups.front()));
  }
  if (const size_t at = pattern.find("{other_group}"); at != std::string::npos) {
    const auto group = OtherGroup(tree, absl::StrReplaceAll(pattern.substr(0, at), values), groups);
    if (!group) return {};
    values.emplace_back("{other_group}", *group);
  }
  if (!absl::StrContains(pattern, "{group}")) return {absl::StrReplaceAll(pattern, values)};
  std::vector<std::string> paths;
  for (const std::string& group : groups) {
    values.front().second = AsOneLevel(group);
    paths.push_back(absl::StrReplaceAll(pattern, values));
  }
  return paths;
}

absl::StatusOr<Queue*> FindOrCreate(QueueTree& tree, const std::string& path, bool create) {
  if (!create || tree.Find(path) != nullptr) return tree.Require(path);
  const std::string full = FromRoot(Composed(path));
  for (const absl::string_view name : absl::StrSplit(full, '.'))
    RETURN_IF_ERROR(CheckName("a name in the queue's path", name));
  if (Queue* const created = tree.Create(full)) return created;
  const Queue& above = tree.Nearest(full);
  if (above.is_leaf())
    return WrongState("cannot create ", Quoted(full), " under the leaf ", above.path);
  return WrongState("cannot create ", Quoted(full), ": the tree would pass the limit of ",
                    std::ranges::count(full, '.') > limits::kTreeDepth
                        ? absl::StrCat(limits::kTreeDepth, " levels below the root")
                        : absl::StrCat(limits::kQueues, " queues"));
}

absl::StatusOr<Queue*> TryPath(QueueTree& tree, const std::string& path, bool create,
                               const AppSpec& app) {
  ASSIGN_OR_RETURN(Queue* const queue, FindOrCreate(tree, path, create));
  RETURN_IF_ERROR(CheckUsable(*queue, app.settings, app.ignores_access_lists));
  return queue;
}

struct RuleOutcome {
  absl::StatusOr<Queue*> queue;
  std::optional<RoutingMiss> miss;
};

RuleOutcome TryRule(QueueTree& tree, const RoutingRule& rule, const std::string& path,
                    const AppSpec& app) {
  const Queue* const found = tree.Find(path);
  const std::string full = found != nullptr ? found->path : FromRoot(path);
  const Queue* base = &tree.Nearest(full);
  const Queue* const leaf_above = found == nullptr && base->is_leaf() ? base : nullptr;
  while (rule.declared_only && base->origin == QueueOrigin::kCreated) base = base->parent;
  const int64_t new_levels = std::ranges::count(full, '.') - std::ranges::count(base->path, '.');
  // A path of the user's own making could turn somebody's future leaf into a parent.
  const int64_t usual_levels = absl::StrContains(rule.to, "{requested}") ? 1 : new_levels;
  const bool in_reach = new_levels <= (rule.create ? rule.create_levels.value_or(usual_levels) : 0);
  if (found != nullptr && !in_reach)
    return {NotFound("queue ", found->path, " is not in the queue file")};
  RuleOutcome outcome{TryPath(tree, path, in_reach, app)};
  if (leaf_above != nullptr) {
    outcome.miss = leaf_above->origin == QueueOrigin::kCreated ? RoutingMiss::kUnderCreatedLeaf
                                                               : RoutingMiss::kUnderLeaf;
  } else if (found != nullptr && !found->is_leaf()) {
    outcome.miss = RoutingMiss::kParent;
  } else if (absl::IsPermissionDenied(outcome.queue.status())) {
    outcome.miss = RoutingMiss::kBarred;
  }
  return outcome;
}

absl::StatusOr<Queue*> RouteByRules(QueueTree& tree, const AppSpec& app) {
  std::vector<std::string> misses;
  for (const RoutingRule& rule : tree.routing()) {
    if (!std::ranges::all_of(rule.conditions, [&](const auto& one) { return IsMet(one, app); }))
      continue;
    if (rule.reject) {
      misses.push_back(absl::StrCat("the rule at ", tree.Source(rule.line.number), " rejects it"));
      break;
    }
    // Sending a mistyped name somewhere else would hide the mistake.
    const bool is_final = !rule.or_next && absl::StrContains(rule.to, "{requested}");
    for (const std::string& path : Expansions(tree, rule.to, app)) {
      const auto [queue, miss] = TryRule(tree, rule, path, app);
      if (queue.ok() || is_final || (miss && std::ranges::count(rule.refuse_if, *miss) > 0))
        return queue;
      misses.emplace_back(queue.status().message());
    }
  }
  return WrongState("no routing rule gives user ", Quoted(app.settings.user), " a queue",
                    misses.empty() ? "" : ": ", absl::StrJoin(misses, "; "));
}

}  // namespace

bool Administers(const Queue& queue, const std::string& user,
                 const std::vector<std::string>& groups) {
  return queue.settings.admin.Has(user, groups) ||
         (queue.parent != nullptr && Administers(*queue.parent, user, groups));
}

absl::Status CheckUsable(const Queue& queue, const AppSettings& app, bool ignores_access_lists) {
  if (queue.origin == QueueOrigin::kDraining)
    return WrongState("queue ", queue.path,
                      " is no longer in the queue file, and takes no new apps or work");
  if (!queue.is_leaf()) {
    return Invalid("queue ", queue.path, " holds queues, not apps",
                   queue.children.empty() ? "" : "; name a leaf, such as " + FirstLeafPath(queue));
  }
  return ignores_access_lists ? absl::OkStatus() : CheckMaySubmit(queue, app);
}

absl::StatusOr<Queue*> Route(QueueTree& tree, const AppSpec& app) {
  if (!tree.routing().empty()) return RouteByRules(tree, app);
  if (!app.queue.empty()) return TryPath(tree, app.queue, /*create=*/false, app);
  const Queue* queue = tree.Find("root.default");
  if (queue == nullptr || queue->origin == QueueOrigin::kDraining) queue = &tree.root();
  // Draining queues come after their siblings.
  while (queue->children.size() == 1 ||
         (queue->children.size() > 1 && queue->children[1]->origin == QueueOrigin::kDraining)) {
    queue = queue->children.front();
  }
  if (queue->is_leaf()) return TryPath(tree, queue->path, /*create=*/false, app);
  return Invalid("the app names no queue, and there is no leaf root.default; name one, such as ",
                 FirstLeafPath(*queue));
}

}  // namespace fairshare
