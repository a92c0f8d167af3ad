// sshare and sacctmgr, which show queues as accounts.
#include <array>
#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "slurm/cluster.h"
#include "slurm/commands.h"
#include "slurm/format.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

// A queue, or the caller or another user in one.
struct Association {
  const v1::Queue* queue = nullptr;
  std::string user;
  std::string default_account;
  double share = 0;  // Of the cluster.
  double cpu_hours = 0;
  double part_used = 0;
};

using Text = std::string;

Text Fraction(double number) { return absl::StrFormat("%.6f", number); }

Text Indented(const Association& row) {
  return Text(std::ranges::count(row.queue->path(), '.') + (row.user.empty() ? 0 : 1), ' ') +
         AccountOf(row.queue->path());
}

Text ParentOf(const Association& row) {
  const Text& path = row.queue->path();
  return row.user.empty() && path != "root" ? AccountOf(path.substr(0, path.rfind('.'))) : "";
}

Fields<Association> ShareFields() {
  return {
      {{0, "Account", "", -20}, Indented},
      {{0, "User", "", 10}, [](const Association& row) -> Text { return row.user; }},
      {{0, "RawShares", "", 10},
       [](const Association& row) -> Text {
         return absl::StrCat(row.user.empty() ? row.queue->weight() : 1);
       }},
      {{0, "NormShares", "", 11},
       [](const Association& row) -> Text { return Fraction(row.share); }},
      {{0, "RawUsage", "", 11},
       [](const Association& row) -> Text {
         return absl::StrCat(std::llround(3600 * row.cpu_hours));
       }},
      {{0, "NormUsage", "", 11},
       [](const Association& row) -> Text { return Fraction(row.part_used); }},
      {{0, "EffectvUsage", "", 13},
       [](const Association& row) -> Text { return Fraction(row.part_used); }},
      {{0, "FairShare", "", 10},
       [](const Association& row) -> Text {
         return Fraction(row.share > 0 ? std::exp2(-row.part_used / row.share) : 0);
       }},
      {{0, "Cluster", "", 10}, [](const Association& /*any*/) -> Text { return kClusterName; }},
      {{0, "Partition", "", 12}, [](const Association& /*any*/) -> Text { return ""; }},
  };
}

Fields<Association> ManagerFields() {
  return {
      {{0, "Account|acct", "", 10},
       [](const Association& row) -> Text { return AccountOf(row.queue->path()); }},
      {{0, "User", "", 10}, [](const Association& row) -> Text { return row.user; }},
      {{0, "DefaultAccount", "Def Acct", 10},
       [](const Association& row) -> Text { return row.default_account; }},
      {{0, "Descr|Description", "", 20},
       [](const Association& row) -> Text { return row.queue->path(); }},
      {{0, "Org|Organization", "", 20}, ParentOf},
      {{0, "ParentName", "Par Name", 10}, ParentOf},
      {{0, "Cluster", "", 10}, [](const Association& /*any*/) -> Text { return kClusterName; }},
      {{0, "Share|Fairshare", "", 9},
       [](const Association& row) -> Text {
         return absl::StrCat(row.user.empty() ? row.queue->weight() : 1);
       }},
      {{0, "Admin|AdminLevel", "", 9}, [](const Association& /*any*/) -> Text { return "None"; }},
      {{0, "Partition", "", 10}, [](const Association& /*any*/) -> Text { return ""; }},
      {{0, "QOS|Name", "", 20}, [](const Association& /*any*/) -> Text { return "normal"; }},
  };
}

struct Associations {
  v1::ListQueuesResponse queues;
  std::vector<Association> rows;
};

// With `all_users`, those with work in a leaf are listed beside the caller.
absl::Status ReadAssociations(bool all_users, Associations& out) {
  ASSIGN_OR_RETURN(Client client, Connect());
  ASSIGN_OR_RETURN(out.queues, client.List<v1::ListQueuesResponse>(v1::ListQueuesRequest()));
  ASSIGN_OR_RETURN(const auto caller, client.Call<v1::GetCallerResponse>(v1::GetCallerRequest()));
  const v1::Queue& root = out.queues.queues(0);
  const auto part = [](const auto& own, const auto& all) {
    return AmountOf(all, "cpu") > 0 ? AmountOf(own, "cpu") / AmountOf(all, "cpu") : 0;
  };
  for (const v1::Queue& queue : out.queues.queues()) {
    const auto add = [&](const Text& user, const auto& delivered) {
      out.rows.push_back({&queue, user, AccountOf(caller.default_queue()),
                          part(queue.steady_share(), root.steady_share()),
                          AmountOf(delivered, "cpu"), part(delivered, root.delivered_hours())});
    };
    add("", queue.delivered_hours());
    const bool is_usable =
        std::ranges::count(caller.queues(), queue.path(), &v1::UsableQueue::path) > 0;
    if (!queue.leaf() || !(is_usable || all_users)) continue;
    v1::ListUsersRequest request;
    request.set_queue(queue.path());
    ASSIGN_OR_RETURN(const auto list, client.List<v1::ListUsersResponse>(request));
    std::map<Text, v1::Account> users;
    if (is_usable) users[caller.name()];
    for (const v1::Account& user : list.users()) {
      if (all_users || user.name() == caller.name()) users[user.name()] = user;
    }
    for (const auto& [name, user] : users)
      add(name == caller.name() ? OwnName() : name, user.delivered_hours());
  }
  return absl::OkStatus();
}

void KeepOnly(const Words& users, const Words& accounts, std::vector<Association>& rows) {
  std::erase_if(rows, [&](const Association& row) {
    return (!users.empty() && !row.user.empty() && std::ranges::count(users, row.user) == 0) ||
           (!accounts.empty() && std::ranges::none_of(accounts, [&](const Text& account) {
             return IsAccount(row.queue->path(), account);
           }));
  });
}

struct Entity {
  absl::string_view name;
  const char* format;
  const char* named_by;  // What a bare word after it is.
};

constexpr auto kEntities =
    std::to_array<Entity>({{"users", "User,DefaultAccount,Admin", "user"},
                           {"accounts", "Account,Descr,Org", "account"},
                           {"associations", "Cluster,Account,User,Partition,Share,QOS", "account"},
                           {"clusters", "Cluster", "cluster"},
                           {"qos", "QOS", "qos"}});

}  // namespace

absl::Status Sshare(const Words& words) {
  ASSIGN_OR_RETURN(const Arguments arguments,
                   ParseArguments(words, {"A,accounts=", "a,all", "M,clusters=", "o,format=",
                                          "l,long", "n,noheader", "p,parsable", "P,parsable2",
                                          "m,partition", "u,users=", "U,Users", "v,verbose"}));
  Associations all;
  RETURN_IF_ERROR(ReadAssociations(arguments.has("all") || arguments.has("users"), all));
  KeepOnly(arguments.list("users"), arguments.list("accounts"), all.rows);
  std::erase_if(all.rows,
                [&](const Association& row) { return arguments.has("Users") && row.user.empty(); });
  return PrintAccounting(
      ShareFields(), all.rows,
      arguments.get("format", "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"),
      arguments);
}

absl::Status Sacctmgr(const Words& words) {
  ASSIGN_OR_RETURN(
      Arguments arguments,
      ParseArguments(words, {"s,withassoc|associations", "i,immediate", "n,noheader", "p,parsable",
                             "P,parsable2", "Q,quiet", "r,readonly", "v,verbose"}));
  const Words& rest = arguments.rest;
  const auto* const entity = std::ranges::find_if(kEntities, [&](const Entity& each) {
    return rest.size() > 1 && absl::StartsWithIgnoreCase(each.name, rest[1]);
  });
  if (entity == kEntities.end() || (!absl::StartsWithIgnoreCase("list", rest[0]) &&
                                    !absl::StartsWithIgnoreCase("show", rest[0])))
    return Invalid(
        "this sacctmgr only lists users, accounts, associations, clusters and qos; accounts are "
        "changed in fairshare's queue file");
  for (const Text& word : Words(rest.begin() + 2, rest.end())) {
    const std::pair<Text, Text> sides = absl::StrSplit(word, absl::MaxSplits('=', 1));
    const Text key = absl::AsciiStrToLower(absl::StripSuffix(sides.first, "s"));
    if (absl::StrContains(word, '=') || key == "where" || key.starts_with("with"))
      arguments.given[key == "name" ? entity->named_by : key] = sides.second;
    else
      arguments.given[entity->named_by] = word;
  }
  Associations all;
  RETURN_IF_ERROR(ReadAssociations(/*all_users=*/true, all));
  KeepOnly(arguments.list("user"), arguments.list("account"), all.rows);
  const bool in_full = arguments.has("withassoc") || entity->name == "associations";
  std::set<Text> seen;
  std::erase_if(all.rows, [&](const Association& row) {
    if (row.user.empty() && (entity->name == "users" || arguments.has("user"))) return true;
    const Text user = entity->name == "users" ? row.user : "";
    return !in_full &&
           !seen.insert(entity->name == "accounts" ? AccountOf(row.queue->path()) : user).second;
  });
  return PrintAccounting(ManagerFields(), all.rows,
                         arguments.get("format", in_full ? kEntities[2].format : entity->format),
                         arguments);
}

}  // namespace fairshare::slurm
