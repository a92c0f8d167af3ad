#include "config/peer_model.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace fairshare {
namespace {

std::string Above(const std::string& path) { return path.substr(0, path.rfind('.')); }
std::string NoDots(const std::string& name) { return absl::StrReplaceAll(name, {{".", "_dot_"}}); }
std::string Rooted(const std::string& path) {
  return path.starts_with("root.") ? path : "root." + path;
}

}  // namespace

std::string AnyModelName(Dice& dice) { return dice.Pick({"ana", "anton", "ml", "ops"}); }

std::string PeerModel::AddAcl(Dice& dice, const std::string& path) {
  const std::string user = dice.OneIn(2) ? "" : AnyModelName(dice);
  const std::string group = dice.OneIn(2) ? "" : AnyModelName(dice);
  ModelQueue& queue = queues_[path];
  if (dice.OneIn(8)) {
    queue.users.insert("*");
    return dice.Pick<std::string>({"*", "* " + group, user + " *"});
  }
  queue.users.insert(user);
  queue.groups.insert(group);
  // Among other names, a star is just a name.
  return absl::StrCat(user, !user.empty() && dice.OneIn(4) ? ",*" : "", " ", group);
}

std::string PeerModel::AddQueue(Dice& dice, const std::string& path) {
  const bool is_root = path == "root";
  const bool is_parent = is_root || (path.size() < 12 && dice.OneIn(2));
  queues_[path] = {.is_parent = is_parent, .declared = true};
  const std::string name = path.substr(path.rfind('.') + 1);
  std::string text =
      is_yarn_ ? absl::StrCat("<queue name='", name, is_parent ? "' type='parent'>" : "'>")
               : absl::StrCat("{name: ", name, ", parent: ", is_parent ? "true" : "false");
  for (const auto& [tag, key] :
       {std::pair("aclSubmitApps", "submitacl"), std::pair("aclAdministerApps", "adminacl")}) {
    if (dice.OneIn(is_root ? 8 : 2)) {
      if (is_root && is_yarn_) queues_[path].users.insert("*");
    } else if (is_yarn_) {
      absl::StrAppend(&text, "<", tag, ">", AddAcl(dice, path), "</", tag, ">");
    } else {
      absl::StrAppend(&text, ", ", key, ": '", AddAcl(dice, path), "'");
    }
  }
  if (!is_yarn_) text += ", queues: [";
  for (const char* const child : {"ana", "ml", "ops", "default"}) {
    if (is_parent && dice.OneIn(2))
      absl::StrAppend(&text, AddQueue(dice, absl::StrCat(path, ".", child)),
                      is_yarn_ ? "\n" : ",\n  ");
  }
  return text + (is_yarn_ ? "</queue>" : "]}");
}

std::string PeerModel::YarnText(const ModelRule& rule) {
  return absl::StrCat("<rule name='", rule.name, "' create='", rule.create ? "true" : "false",
                      "' queue='", rule.value, "'>",
                      rule.parent.empty() ? "" : YarnText(rule.parent[0]), "</rule>\n");
}

PeerModel PeerModel::Yarn(Dice& dice) {
  PeerModel model;
  model.is_yarn_ = true;
  model.file_ = "<allocations>" + model.AddQueue(dice, "root") + "<queuePlacementPolicy>";
  model.queues_.try_emplace("root.default");
  const auto any = [&](std::initializer_list<const char*> names, bool create) {
    ModelRule rule{.name = dice.Pick(names), .create = create};
    if (rule.name == "default") rule.value = AnyModelName(dice);
    if (rule.name == "default" && dice.OneIn(3)) rule.value += "." + AnyModelName(dice);
    return rule;
  };
  for (int count = dice.Between(0, 4); count > 0; --count) {
    ModelRule rule =
        dice.OneIn(3)
            ? any({"user", "primaryGroup"}, false)
            : any({"specified", "secondaryGroupExistingQueue", "nestedUserQueue"}, dice.OneIn(2));
    if (rule.name == "nestedUserQueue")
      rule.parent = {any({"specified", "primaryGroup", "secondaryGroupExistingQueue", "default"},
                         dice.OneIn(2))};
    model.rules_.push_back(rule);
  }
  model.rules_.push_back(any({"user", "primaryGroup", "default", "reject"}, true));
  for (const ModelRule& rule : model.rules_) model.file_ += YarnText(rule);
  model.file_ += "</queuePlacementPolicy></allocations>";
  return model;
}

PeerModel::ModelRule PeerModel::AnyYunikornRule(Dice& dice, int depth, std::string& text) {
  ModelRule rule{.name = dice.Pick({"provided", "user", "fixed", "tag"}),
                 .create = dice.OneIn(2),
                 .value = AnyModelName(dice)};
  absl::StrAppend(&text, "{name: ", rule.name, ", create: ", rule.create ? "true" : "false",
                  ", value: ", rule.value);
  if (dice.OneIn(3)) {
    rule.filter = dice.Pick({"allow", "deny"});
    rule.user = dice.Pick({"ana", "an", "ml"});
    rule.group = AnyModelName(dice);
    absl::StrAppend(&text, ", filter: {type: ", rule.filter, ", users: [",
                    rule.user == "an" ? "^an" : rule.user, "], groups: [", rule.group,
                    ", nobody]}");
  }
  if (depth < 2 && dice.OneIn(2)) {
    text += ", parent: ";
    rule.parent = {AnyYunikornRule(dice, depth + 1, text)};
  }
  text += "}";
  return rule;
}

PeerModel PeerModel::Yunikorn(Dice& dice) {
  PeerModel model;
  model.file_ =
      "partitions: [{queues: [" + model.AddQueue(dice, "root") + "], placementrules: [\n  ";
  for (int count = dice.Between(0, 3); count > 0; --count) {
    model.rules_.push_back(AnyYunikornRule(dice, 0, model.file_));
    model.file_ += ",\n  ";
  }
  if (model.rules_.empty()) model.rules_.push_back({.name = "provided"});
  model.file_ += "]}]";
  return model;
}

bool PeerModel::IsLeaf(const std::string& path) const {
  return queues_.contains(path) && !queues_.at(path).is_parent;
}

bool PeerModel::IsDeclared(const std::string& path) const {
  return queues_.contains(path) && queues_.at(path).declared;
}

bool PeerModel::IsWithinLastingLeaf(const std::string& path) const {
  if (IsLeaf(path)) return IsDeclared(path) || path == "root.default";
  return Above(path) != path && IsWithinLastingLeaf(Above(path));
}

bool PeerModel::Admits(const std::string& path, const AppSettings& app) const {
  if (queues_.contains(path)) {
    const ModelQueue& queue = queues_.at(path);
    if (queue.users.contains("*") || queue.users.contains(app.user)) return true;
    for (const std::string& group : app.groups) {
      if (queue.groups.contains(group)) return true;
    }
  }
  return path != "root" && Admits(Above(path), app);
}

std::string PeerModel::ByYarnRule(const ModelRule& rule, const AppSpec& app) const {
  const std::vector<std::string>& groups = app.settings.groups;
  std::string path;
  if (rule.name == "reject") return "!";
  if (rule.name == "specified" && !app.queue.empty()) path = Rooted(app.queue);
  if (rule.name == "user") path = "root." + NoDots(app.settings.user);
  if (rule.name == "primaryGroup") path = "root." + groups.at(0);
  if (rule.name == "default") path = Rooted(rule.value);
  for (size_t i = 1; rule.name == "secondaryGroupExistingQueue" && i < groups.size(); ++i) {
    if (path.empty() && IsDeclared("root." + groups[i])) path = "root." + groups[i];
  }
  if (rule.name == "nestedUserQueue") {
    const std::string parent = ByYarnRule(rule.parent[0], app);
    // A listed difference: YARN refuses this, and we treat it as naming no queue.
    if (rule.parent[0].name == "specified" && IsWithinLastingLeaf(parent)) return "";
    if (!parent.empty() && !(IsDeclared(parent) && IsLeaf(parent)))
      path = parent + "." + NoDots(app.settings.user);
  }
  return rule.create || IsDeclared(path) ? path : "";
}

std::string PeerModel::ByYunikornRule(const ModelRule& rule, const AppSpec& app) const {
  const AppSettings& who = app.settings;
  const bool listed = (rule.user == "an" ? who.user.starts_with("an") : who.user == rule.user) ||
                      std::ranges::count(who.groups, rule.group) > 0;
  if (!rule.filter.empty() && listed != (rule.filter == "allow")) return "";
  std::string path = rule.value;
  if (rule.name == "provided") path = app.queue;
  if (rule.name == "user") path = who.user;
  if (rule.name == "tag") path = who.labels.contains(rule.value) ? who.labels.at(rule.value) : "";
  if (path.empty()) return "";
  if (!path.starts_with("root.")) {
    std::string parent = rule.parent.empty() ? "root" : ByYunikornRule(rule.parent[0], app);
    if (parent.empty() || parent == "!") return parent;
    if (IsLeaf(parent)) return "!";
    path = parent + "." + NoDots(path);
  }
  return rule.create || queues_.contains(path) ? path : "";
}

std::string PeerModel::Place(const AppSpec& app) const {
  for (const ModelRule& rule : rules_) {
    std::string path = is_yarn_ ? ByYarnRule(rule, app) : ByYunikornRule(rule, app);
    if (path.empty()) continue;
    if (is_yarn_ || path == "!") return path;
    if (Admits(path, app.settings) && (IsLeaf(path) || !queues_.contains(path))) return path;
  }
  return IsLeaf("root.default") ? "root.default" : "!";
}

std::string PeerModel::Submit(const AppSpec& app) {
  std::string path = Place(app);
  if (path == "!" || !Admits(path, app.settings)) return "";
  if (queues_.contains(path)) return IsLeaf(path) ? path : "";
  std::string nearest = path;
  while (!queues_.contains(nearest)) nearest = Above(nearest);
  if (IsLeaf(nearest)) return "";
  for (std::string at = path; at != nearest; at = Above(at))
    queues_[at] = {.is_parent = at != path};
  return path;
}

}  // namespace fairshare
