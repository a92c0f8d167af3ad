#include "slurm/cluster.h"

#include <cstring>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/accounts.h"
#include "base/queue_path.h"
#include "client/daemon_choice.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

Words Listed(const v1::Node& node, const std::string& key) {
  const auto label = node.labels().find(key);
  return label == node.labels().end() ? Words()
                                      : absl::StrSplit(label->second, '+', absl::SkipEmpty());
}

// "n2" comes before "n10".
bool IsBefore(const v1::Node& a, const v1::Node& b) {
  return strverscmp(a.name().c_str(), b.name().c_str()) < 0;
}

}  // namespace

absl::StatusOr<Cluster> Cluster::Read(Client& client) {
  ASSIGN_OR_RETURN(auto list, client.List<v1::ListNodesResponse>(v1::ListNodesRequest()));
  Cluster cluster;
  std::ranges::move(*list.mutable_nodes(), std::back_inserter(cluster.nodes));
  std::ranges::sort(cluster.nodes, IsBefore);
  const Words all = cluster.Partitions();
  cluster.default_partition =
      all.empty() || !cluster.NodesOf(kPlainPartition).empty() ? kPlainPartition : all.front();
  for (const v1::Node& node : cluster.nodes) {
    for (const std::string& named : Listed(node, "default_partition"))
      cluster.default_partition = named;
  }
  return cluster;
}

Words Cluster::Partitions() const {
  std::set<std::string> others;
  for (const v1::Node& node : nodes)
    std::ranges::copy(PartitionsOf(node), std::inserter(others, others.end()));
  others.erase(default_partition);
  Words all(others.begin(), others.end());
  if (!default_partition.empty()) all.insert(all.begin(), default_partition);
  return all;
}

NodeList Cluster::NodesOf(const std::string& partition) const {
  NodeList members;
  for (const v1::Node& node : nodes) {
    if (std::ranges::count(PartitionsOf(node), partition) > 0) members.push_back(&node);
  }
  return members;
}

Words PartitionsOf(const v1::Node& node) {
  const Words named = Listed(node, "partition");
  return named.empty() ? Words{kPlainPartition} : named;
}

Words FeaturesOf(const v1::Node& node) {
  Words features;
  for (const char* const key : {"features", "feature"})
    std::ranges::copy(Listed(node, key), std::back_inserter(features));
  return features;
}

std::optional<std::string> LabelWithFeature(const v1::Node& node, const std::string& feature) {
  for (const auto& [key, value] :
       std::map<std::string, std::string>(node.labels().begin(), node.labels().end())) {
    const bool is_flag = key == feature && value != "false" && value != "no";
    if (key != "default_partition" && (is_flag || absl::StrCat(key, "=", value) == feature ||
                                       std::ranges::count(Listed(node, key), feature) > 0))
      return key;
  }
  return std::nullopt;
}

double AmountOf(const google::protobuf::Map<std::string, double>& amounts, absl::string_view kind) {
  for (const auto& [name, amount] : amounts) {
    if (absl::EqualsIgnoreCase(name, kind)) return amount;
  }
  return 0;
}

std::string GresText(const google::protobuf::Map<std::string, double>& amounts) {
  std::map<std::string, double> gres(amounts.begin(), amounts.end());
  for (const auto& [kind, amount] : amounts) {
    if (kind.starts_with("gpu:")) gres["gpu"] -= amount;
  }
  std::erase_if(gres, [](const auto& each) {
    return each.second <= 0 || each.first == "cpu" || each.first == "memory" ||
           each.first == "disk";
  });
  return absl::StrJoin(gres, ",", absl::PairFormatter(":"));
}

std::string AccountOf(const std::string& queue) { return queue.substr(queue.rfind('.') + 1); }

bool IsAccount(const std::string& queue, const std::string& account) {
  return absl::EndsWithIgnoreCase("." + queue, "." + account);
}

absl::StatusOr<std::string> QueueOf(Client& client, const std::string& account) {
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListQueuesResponse>(v1::ListQueuesRequest()));
  Words paths;
  for (const v1::Queue& queue : list.queues()) {
    if (queue.leaf() && absl::EqualsIgnoreCase(queue.path(), BelowRoot(account)))
      return queue.path();
    if (queue.leaf() && IsAccount(queue.path(), account)) paths.push_back(queue.path());
  }
  if (paths.size() > 1)
    return Invalid("the account ", account, " may be ", absl::StrJoin(paths, " or "));
  // Routing may create it.
  return paths.empty() ? account : paths[0];
}

absl::StatusOr<Words> UsersMeant(Client& client, Words names) {
  for (std::string& name : names) {
    if (uid_t number = 0; absl::SimpleAtoi(name, &number))
      name = FindAccount(number).value_or(UnixAccount{.name = name}).name;
  }
  if (std::ranges::count(names, OwnName()) == 0) return names;
  ASSIGN_OR_RETURN(const auto cluster,
                   client.Call<v1::GetClusterResponse>(v1::GetClusterRequest()));
  if (!cluster.caller().empty() && std::ranges::count(names, cluster.caller()) == 0)
    names.push_back(cluster.caller());
  return names;
}

absl::StatusOr<Client> Connect() {
  DaemonChoice server = DaemonChoice::FromEnvironment();
  server.PreferPerson();
  return server.Connect();
}

}  // namespace fairshare::slurm
