#include <algorithm>

#include "api/to_proto.h"
#include "web/node_census.h"
#include "web/views.h"

namespace fairshare {
namespace {

constexpr size_t kMostMappedNodes = 5000;
constexpr size_t kMostAllocationsOfNode = 200;

ViewJson GroupJson(const NodeGroup& group, const KindTable& kinds) {
  return {{"each", kinds.ToNamed(group.each)},
          {"nodes", group.nodes},
          {"idle", group.idle},
          {"capacity", kinds.ToNamed(group.capacity)},
          {"usage", kinds.ToNamed(group.usage)},
          {"free", kinds.ToNamed(group.free)},
          {"most_free", kinds.ToNamed(group.most_free)},
          {"listed", ViewJson::array()}};
}

// Thousands of these are sent, so it has only the percentage in use of each kind.
ViewJson CellJson(const CountedNode& node, const KindTable& kinds) {
  ViewJson used = ViewJson::object();
  for (const Kind kind : node.capacity.Kinds()) {
    used[kinds.name(kind)] = static_cast<int64_t>(std::ceil(
        100 * static_cast<double>(node.usage[kind]) / static_cast<double>(node.capacity[kind])));
  }
  ViewJson json;
  json["name"] = node.name;
  json["used"] = std::move(used);
  if (node.state != v1::NODE_STATE_READY) json["state"] = v1::NodeState_Name(node.state);
  if (node.holds) json["holds"] = true;
  return json;
}

}  // namespace

absl::StatusOr<ViewJson> NodesJson(const ViewCall& call) {
  ASSIGN_OR_RETURN(const int state, call.Named("state", *v1::NodeState_descriptor()));
  NodeCensus census;
  RETURN_IF_ERROR(
      CountNodes(call.reading,
                 {.text = call.SearchText(),
                  .state = static_cast<v1::NodeState>(state),
                  .only_holding = !call.request.Argument("holding").empty(),
                  .most_listed = call.request.Argument("map").empty() ? 0 : kMostMappedNodes},
                 census));
  std::map<const NodeGroup*, ViewJson> groups;
  for (const auto& [size, group] : census.groups) groups[&group] = GroupJson(group, census.kinds);
  for (const CountedNode& node : census.listed)
    groups[node.group]["listed"].push_back(CellJson(node, census.kinds));
  ViewJson json = {{"holding", census.holding}, {"groups", ViewJson::array()}};
  for (const auto& [size, group] : census.groups)
    json["groups"].push_back(std::move(groups[&group]));
  for (int each = 1; each <= v1::NodeState_MAX; ++each)
    json["states"][v1::NodeState_Name(each)] = census.by_state[each];
  return json;
}

absl::StatusOr<ViewJson> NodeJson(const ViewCall& call) {
  v1::ListNodesRequest node;
  node.set_name(call.request.Argument("name"));
  RETURN_IF_ERROR(CheckName("the node name", node.name()));
  ASSIGN_OR_RETURN(const auto found, AskCore<v1::ListNodesResponse>(call.reading, node));
  if (found.nodes().empty()) return NotFound("node ", Quoted(node.name()), " has been removed");
  v1::ListAllocationsRequest list;
  list.set_node(node.name());
  list.set_page_size(kMostAllocationsOfNode);
  ASSIGN_OR_RETURN(const auto running, AskCore<v1::ListAllocationsResponse>(call.reading, list));
  ViewJson json = ToJsonTree(running);
  json["node"] = ToJsonTree(found.nodes(0));
  return json;
}

}  // namespace fairshare
