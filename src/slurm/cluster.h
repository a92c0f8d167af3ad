// The cluster in Slurm's terms: partitions and features are labels of nodes, and accounts are
// queues.
#pragma once

#include "api/client.h"
#include "fairshare/v1/query_service.pb.h"
#include "slurm/arguments.h"

namespace fairshare::slurm {

inline constexpr const char* kClusterName = "fairshare";
// The partition of the nodes that name none.
inline constexpr const char* kPlainPartition = "default";

using NodeList = std::vector<const v1::Node*>;

struct Cluster {
  static absl::StatusOr<Cluster> Read(Client& client);
  // The default one comes first.
  Words Partitions() const;
  NodeList NodesOf(const std::string& partition) const;

  std::vector<v1::Node> nodes;  // By name.
  std::string default_partition;
};

Words PartitionsOf(const v1::Node& node);
Words FeaturesOf(const v1::Node& node);
// The key of the label that gives it that feature: one with that value or that name. Or "KEY=VALUE"
// names both.
std::optional<std::string> LabelWithFeature(const v1::Node& node, const std::string& feature);
// The kind's name may be in any letter case.
double AmountOf(const google::protobuf::Map<std::string, double>& amounts, absl::string_view kind);
// "gpu:a100:2", or nothing.
std::string GresText(const google::protobuf::Map<std::string, double>& amounts);

// The last level of the path.
std::string AccountOf(const std::string& queue);
bool IsAccount(const std::string& queue, const std::string& account);
// The path of the one leaf that the account names.
absl::StatusOr<std::string> QueueOf(Client& client, const std::string& account);

// To Slurm's clients the caller goes by the name of their Unix account, which their token need not
// have.
absl::StatusOr<Words> UsersMeant(Client& client, Words names);
absl::StatusOr<Client> Connect();

}  // namespace fairshare::slurm
