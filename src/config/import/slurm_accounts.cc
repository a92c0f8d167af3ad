// The accounts of `sacctmgr dump` as queues, and each user's default account as a routing rule.
#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/access.h"
#include "config/import/slurm_limits.h"

namespace fairshare {

namespace {

struct SlurmUser {
  int line = 0;
  SlurmLimits limits;
};

struct SlurmAccount {
  int line = 0;
  int depth = 0;
  SlurmLimits limits;
  std::vector<std::string> children;
  std::map<std::string, SlurmUser> users;
  std::set<std::string> coordinators;
  std::set<std::string> default_of;
  ImportNotes notes;
};

// A dot would make two levels of it.
std::string QueueNameOf(const std::string& account) {
  return absl::StrReplaceAll(account, {{".", "_dot_"}});
}

class AccountTree {
 public:
  explicit AccountTree(Draft& draft)
      : draft_(draft), kinds_(draft, {{"cpu", "cpu"}, {"mem", "memory"}, {"gpu", "gpu"}}) {}

  absl::Status Add(const SlurmLine& line) {
    const std::string name = absl::AsciiStrToLower(line.name);
    if (line.title == "qos") {
      if (name != "normal") draft_.notes.Add(line.number, "the QOS ", line.name, " is left out");
      return absl::OkStatus();
    }
    if (line.title == "parent") {
      parent_ = name;
      return accounts_.contains(name)
                 ? absl::OkStatus()
                 : Invalid("line ", line.number, ": the parent ", Quoted(line.name),
                           " is no account of an earlier line");
    }
    if (line.title == "user") return AddUser(line);
    const bool is_root = line.title == "cluster" || name == "root";
    if (!is_root && accounts_.contains(name))
      return Invalid("line ", line.number, ": the account ", Quoted(line.name),
                     " is already on line ", accounts_[name].line);
    SlurmAccount& account = accounts_[is_root ? "root" : name];
    if (!is_root) {
      account.depth = accounts_[parent_].depth + 1;
      if (account.depth >= limits::kTreeDepth)
        return Invalid("line ", line.number, ": the limit is ", limits::kTreeDepth,
                       " levels of accounts");
      accounts_[parent_].children.push_back(name);
    }
    if (is_root && account.line != 0) return absl::OkStatus();
    account.line = line.number;
    ASSIGN_OR_RETURN(account.limits, ReadSlurmLimits(line, kinds_, account.notes));
    return absl::OkStatus();
  }

  void Finish() {
    for (const auto& [account, user] : coordinators_) {
      if (accounts_.contains(account)) accounts_[account].coordinators.insert(user);
    }
    for (const auto& [user, account] : default_accounts_) {
      if (accounts_.contains(account)) accounts_[account].default_of.insert(user);
    }
    draft_.routing.push_back({{.to = "{requested}"}});
    const SlurmAccount& root = accounts_["root"];
    if (root.users.empty() && root.children.empty()) {
      draft_.root.children.push_back({draft_.root.settings.ForChild("default")});
      draft_.routing.push_back({{.to = "root.default"}});
    }
    Fill("root", "root", {}, draft_.root);
  }

 private:
  absl::Status AddUser(const SlurmLine& line) {
    SlurmAccount& account = accounts_[parent_];
    if (!IsListable(line.name))
      return Invalid("line ", line.number, ": ", Quoted(line.name), " cannot be a user's name");
    ASSIGN_OR_RETURN(const SlurmLimits limits, ReadSlurmLimits(line, kinds_, account.notes));
    // A limit in one partition must not bind the user everywhere.
    if (line.Find("partition")) {
      account.users.try_emplace(line.name, SlurmUser{line.number});
    } else {
      account.users[line.name] = {line.number, limits};
    }
    if (const auto usual = line.Find("defaultaccount"))
      default_accounts_[line.name] = absl::AsciiStrToLower(*usual);
    default_accounts_.try_emplace(line.name, parent_);
    const std::string accounts_led = line.Find("coordinator").value_or("");
    for (const absl::string_view led : absl::StrSplit(accounts_led, ',', absl::SkipEmpty()))
      coordinators_.emplace(absl::AsciiStrToLower(led), line.name);
    return absl::OkStatus();
  }

  static Limit LimitOfUser(const std::string& name, const SlurmLimits& own,
                           std::optional<int64_t> jobs) {
    jobs = own.jobs ? own.jobs : jobs;
    if (own.group_jobs) jobs = std::min(*own.group_jobs, jobs.value_or(*own.group_jobs));
    return {.name = name, .max = {.amounts = own.group_max}, .max_apps = jobs};
  }

  // Slurm applies the limits that pass down to each user alone.
  void AdmitUsers(const SlurmAccount& account, const std::string& path, const SlurmLimits& usual,
                  DraftQueue& leaf) {
    QueueSettings& settings = leaf.settings;
    settings.submit.emplace();
    settings.max_allocation.amounts = usual.per_node;
    if (!usual.per_job.empty())
      settings.limits.push_back({.holder = Holder::kApp, .max = {.amounts = usual.per_job}});
    if (usual.jobs) settings.limits.push_back({.max_apps = usual.jobs});
    std::set<double> shares;
    for (const auto& [name, user] : account.users) {
      const SlurmLimits& own = user.limits;
      settings.submit->users.push_back(name);
      shares.insert(own.shares.value_or(1));
      if (own.jobs || own.group_jobs || !own.group_max.empty())
        settings.limits.push_back(LimitOfUser(name, own, usual.jobs));
      if (own.wall || !own.per_job.empty() || !own.per_node.empty())
        leaf.notes.Add(user.line, "the limits on each job of ", name,
                       " are left out, as those belong to a whole queue");
    }
    if (shares.size() > 1)
      leaf.notes.Add(account.line,
                     "its users have different shares, but those of one queue share equally; give "
                     "each a queue to weigh them");
    if (account.default_of.empty()) return;
    if (draft_.routing.size() == limits::kRoutingRules) {
      leaf.notes.Add(account.line, "its users must name it, as the limit is ",
                     limits::kRoutingRules, " routing rules");
      return;
    }
    const AccessList users{.users = {account.default_of.begin(), account.default_of.end()}};
    draft_.routing.push_back({{.to = path, .conditions = {{.names = users}}}});
  }

  static SlurmLimits PassedDown(SlurmLimits own, const SlurmLimits& above) {
    own.jobs = own.jobs ? own.jobs : above.jobs;
    own.per_job.insert(above.per_job.begin(), above.per_job.end());
    own.per_node.insert(above.per_node.begin(), above.per_node.end());
    return own;
  }

  // Returns the shares of all that is in it.
  double Fill(const std::string& name, const std::string& path, const SlurmLimits& above,
              DraftQueue& queue) {
    const SlurmAccount& account = accounts_[name];
    const SlurmLimits usual = PassedDown(account.limits, above);
    QueueSettings& settings = queue.settings;
    queue.line = account.line;
    queue.notes.insert(queue.notes.end(), account.notes.begin(), account.notes.end());
    settings.max.amounts = usual.group_max;
    settings.admin.users.assign(account.coordinators.begin(), account.coordinators.end());
    if (usual.group_jobs)
      settings.limits.push_back({.holder = Holder::kEveryone, .max_apps = usual.group_jobs});
    if (usual.wall && usual.wall != absl::InfiniteDuration()) {
      RequestRules& rules = settings.rules;
      rules.max_time_limit = std::min(*usual.wall, cluster_wall_.value_or(*usual.wall));
      if (rules.default_time_limit > rules.max_time_limit)
        rules.default_time_limit = rules.max_time_limit;
    }
    double shares = 0;
    for (const auto& [user_name, user] : account.users) shares += user.limits.shares.value_or(1);
    if (name != "root" && account.children.empty()) {
      AdmitUsers(account, path, usual, queue);
    } else if (!account.users.empty()) {
      // Only a leaf takes jobs, so the users beside other accounts get one with their account's
      // name.
      DraftQueue& leaf =
          queue.children.emplace_back(DraftQueue{settings.ForChild(QueueNameOf(name))});
      leaf.settings.weight = shares;
      AdmitUsers(account, path + "." + leaf.settings.name, usual, leaf);
    }
    for (const std::string& child_name : account.children) {
      DraftQueue& child =
          queue.children.emplace_back(DraftQueue{settings.ForChild(QueueNameOf(child_name))});
      const double within = Fill(child_name, path + "." + child.settings.name, usual, child);
      child.settings.weight = accounts_[child_name].limits.shares.value_or(within);
      shares += child.settings.weight;
    }
    FitWeights(queue);
    return shares;
  }

  Draft& draft_;
  const std::optional<absl::Duration> cluster_wall_ = draft_.root.settings.rules.max_time_limit;
  KindMap kinds_;
  std::map<std::string, SlurmAccount> accounts_ = {{"root", {}}};
  std::string parent_ = "root";
  std::map<std::string, std::string> default_accounts_;         // By user.
  std::set<std::pair<std::string, std::string>> coordinators_;  // An account and a user.
};

}  // namespace

absl::Status ApplySlurmDump(const std::vector<SlurmLine>& lines, Draft& draft) {
  AccountTree tree(draft);
  for (const SlurmLine& line : lines) {
    if (!line.title.empty()) RETURN_IF_ERROR(tree.Add(line));
  }
  tree.Finish();
  return absl::OkStatus();
}

}  // namespace fairshare
