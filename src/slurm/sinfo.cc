#include <iostream>

#include "base/files.h"
#include "base/ranges.h"
#include "slurm/commands.h"
#include "slurm/node_fields.h"

namespace fairshare::slurm {

namespace {

std::string DefaultNodeFormat(const Arguments& arguments) {
  if (arguments.has("list-reasons")) return "%20E %9u %19H %N";
  if (arguments.has("summarize")) return "%#P %.5a %.10l %.16F %N";
  if (arguments.has("Node"))
    return arguments.has("long") ? "%#N %.6D %.#P %.11T %.4c %.8z %.6m %.8d %.6w %.8f %20E"
                                 : "%#N %.6D %.#P %6t";
  if (arguments.has("long")) return "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N";
  const std::string wished = Variable("SINFO_FORMAT");
  return wished.empty() ? "%#P %.5a %.10l %.6D %.6t %N" : wished;
}

// A group for each node in each partition, and one for a partition with no nodes.
absl::StatusOr<std::vector<NodeGroup>> ChosenNodes(const std::vector<NodeGroup>& partitions,
                                                   const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Words names,
                   arguments.has("nodes") ? ExpandNames(arguments.get("nodes")) : Words());
  const Words states =
      arguments.has("list-reasons") ? Words{"down", "drain"} : arguments.list("states");
  std::vector<NodeGroup> chosen;
  for (NodeGroup partition : partitions) {
    if (arguments.has("partition") &&
        std::ranges::count(arguments.list("partition"), partition.partition) == 0)
      continue;
    if (partition.nodes.empty()) chosen.push_back(partition);
    NodeList nodes = std::exchange(partition.nodes, {});
    std::ranges::stable_sort(nodes, {}, [](const v1::Node* node) { return RankOfState(*node); });
    for (const v1::Node* const node : nodes) {
      if ((names.empty() || std::ranges::count(names, node->name()) > 0) &&
          (states.empty() || std::ranges::any_of(states, [&](const std::string& state) {
             return IsInState(*node, state);
           })))
        chosen.emplace_back(partition).nodes = {node};
    }
  }
  return chosen;
}

// Joins those that differ only in what adds up.
std::vector<NodeGroup> Joined(const std::vector<NodeGroup>& singles, const Layout& layout,
                              bool by_node) {
  std::vector<NodeGroup> groups;
  std::map<Words, size_t> places;
  for (const NodeGroup& single : singles) {
    Words key = {by_node ? single.first().name() + "\n" + single.partition : ""};
    for (const Column& column : layout.columns()) {
      if (!AddsUp(NodeFields()[column.field]))
        key.push_back(NodeFields()[column.field].text(single));
    }
    const auto [place, is_new] = places.emplace(key, groups.size());
    if (is_new) groups.push_back(single);
    std::ranges::copy(single.nodes, std::back_inserter(groups[place->second].nodes));
  }
  // The cluster holds its nodes in the order of their names.
  for (NodeGroup& group : groups) {
    std::ranges::sort(group.nodes);
    group.nodes.erase(std::ranges::unique(group.nodes).begin(), group.nodes.end());
  }
  if (by_node)
    std::ranges::stable_sort(groups, {}, [](const NodeGroup& group) { return &group.first(); });
  return groups;
}

}  // namespace

absl::Status Sinfo(const Words& words) {
  ASSIGN_OR_RETURN(
      const Arguments arguments,
      ParseArguments(words, {"a,all", "M,clusters|cluster=", "e,exact",
                             "o,format=", "O,Format=", "hide", "R,list-reasons", "local", "l,long",
                             "noconvert", "N,Node", "n,nodes=", "h,noheader",
                             "p,partition=", "S,sort=", "t,states=", "s,summarize", "v,verbose"}));
  ASSIGN_OR_RETURN(Layout layout, LayoutFor(NodeFields(), arguments, DefaultNodeFormat(arguments)));
  ASSIGN_OR_RETURN(Client client, Connect());
  ASSIGN_OR_RETURN(const Cluster cluster, Cluster::Read(client));
  ASSIGN_OR_RETURN(const std::vector<NodeGroup> partitions, PartitionGroups(client, cluster));
  ASSIGN_OR_RETURN(const std::vector<NodeGroup> singles, ChosenNodes(partitions, arguments));
  if (arguments.has("long") && !arguments.has("noheader"))
    std::cout << absl::FormatTime("%a %b %d %H:%M:%S %Y\n", absl::Now(), absl::LocalTimeZone());
  layout.Print(NodeFields(), Joined(singles, layout, arguments.has("Node")),
               !arguments.has("noheader"));
  return absl::OkStatus();
}

}  // namespace fairshare::slurm
