#include "scheduler/tree/routing.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

const Queue& FirstLeaf(const Queue& queue) {
  return queue.children.empty() ? queue : FirstLeaf(*queue.children.front());
}

// A name must stay one level of a path. YARN spells a dot the same way.
std::string AsOneLevel(const std::string& name) {
  return absl::StrReplaceAll(name, {{".", "_dot_"}});
}

bool IsNamedAfter(const Queue& queue, const std::string& user) {
  return queue.settings.name == AsOneLevel(user) &&
         std::ranges::count(queue.settings.submit->users, "{user}") > 0;
}

absl::Status CheckMaySubmit(const Queue& queue, const AppSettings& app) {
  const Queue* deciding = &queue;
  while (deciding != nullptr && !deciding->settings.submit) deciding = deciding->parent;
  if (deciding == nullptr || deciding->settings.submit->Has(app.user, app.groups) ||
      IsNamedAfter(*deciding, app.user) || Administers(queue, app.user, app.groups)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(absl::StrCat(
      "user ", Quoted(app.user), " may not submit to ", queue.path, ": the `submit` list of ",
      deciding->path, " has neither them nor their groups"));
}

// One path for each of the user's groups if it names {group}, and none if a value is missing.
std::vector<std::string> Expansions(const std::string& pattern, const AppSpec& app) {
  std::vector<std::pair<std::string, std::string>> values = {
      {"{group}", ""}, {"{user}", AsOneLevel(app.settings.user)}, {"{requested}", app.queue}};
  for (size_t at = pattern.find("{label:"); at != std::string::npos;
       at = pattern.find("{label:", at + 1)) {
    const std::string placeholder = pattern.substr(at, pattern.find('}', at) - at + 1);
    const auto label = app.settings.labels.find(placeholder.substr(7, placeholder.size() - 8));
    if (label == app.settings.labels.end() || label->second.empty()) return {};
    values.emplace_back(placeholder, AsOneLevel(label->second));
  }
  if (app.queue.empty() && absl::StrContains(pattern, "{requested}")) return {};
  if (!absl::StrContains(pattern, "{group}")) return {absl::StrReplaceAll(pattern, values)};
  std::vector<std::string> paths;
  for (const std::string& group : app.settings.groups) {
    values.front().second = AsOneLevel(group);
    paths.push_back(absl::StrReplaceAll(pattern, values));
  }
  return paths;
}

absl::StatusOr<Queue*> FindOrCreate(QueueTree& tree, const std::string& path, bool create) {
  if (!create || tree.Find(path) != nullptr) return tree.Require(path);
  const std::string full = absl::StartsWithIgnoreCase(path, "root.") ? path : "root." + path;
  for (const absl::string_view name : absl::StrSplit(full, '.'))
    RETURN_IF_ERROR(CheckName("a name in the queue's path", name));
  if (Queue* const created = tree.Create(full)) return created;
  const Queue& above = tree.Nearest(full);
  return WrongState("cannot create ", Quoted(full),
                    above.is_leaf() ? " under the leaf " + above.path
                                    : ": the tree would pass its limit of depth or size");
}

absl::StatusOr<Queue*> TryPath(QueueTree& tree, const std::string& path, bool create,
                               const AppSpec& app) {
  ASSIGN_OR_RETURN(Queue* const queue, FindOrCreate(tree, path, create));
  RETURN_IF_ERROR(CheckUsable(*queue, app.settings, app.ignores_access_lists));
  return queue;
}

absl::StatusOr<Queue*> RouteByRules(QueueTree& tree, const AppSpec& app) {
  std::vector<std::string> misses;
  for (const RoutingRule& rule : tree.routing()) {
    if (rule.only_for && !rule.only_for->Has(app.settings.user, app.settings.groups)) continue;
    if (rule.reject) {
      misses.push_back(absl::StrCat("the rule at ", tree.Source(rule.line.number), " rejects it"));
      break;
    }
    for (const std::string& path : Expansions(rule.to, app)) {
      // A path of the user's own making could turn somebody's future leaf into a parent.
      const bool as_requested = absl::StrContains(rule.to, "{requested}");
      const size_t dot = path.rfind('.');
      const bool may_create = rule.create && (!as_requested || dot == std::string::npos ||
                                              tree.Find(path.substr(0, dot)) != nullptr);
      absl::StatusOr<Queue*> queue = TryPath(tree, path, may_create, app);
      // Sending a mistyped name somewhere else would hide the mistake.
      if (queue.ok() || (!rule.or_next && as_requested)) return queue;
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
                   queue.children.empty() ? "" : "; name a leaf, such as " + FirstLeaf(queue).path);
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
                 FirstLeaf(*queue).path);
}

}  // namespace fairshare
