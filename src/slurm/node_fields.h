// What can be printed of some nodes in a partition.
#pragma once

#include "slurm/cluster.h"
#include "slurm/format.h"

namespace fairshare::slurm {

struct NodeGroup {
  const v1::Node& first() const {
    return nodes.empty() ? v1::Node::default_instance() : *nodes.front();
  }

  std::string partition;
  bool is_default = false;
  NodeList nodes;
  std::optional<double> time_limit;
};

const Fields<NodeGroup>& NodeFields();
// Whether the field adds up over nodes. The others set nodes apart.
bool AddsUp(const Field<NodeGroup>& field);
// Its place in the order in which sinfo lists states.
size_t RankOfState(const v1::Node& node);
bool IsInState(const v1::Node& node, const std::string& state);

// With the time limit of the caller's default queue.
absl::StatusOr<std::vector<NodeGroup>> PartitionGroups(Client& client, const Cluster& cluster);

}  // namespace fairshare::slurm
