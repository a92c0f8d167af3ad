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
  v1::Node shown;
  v1::ListAllocationsResponse running;
  std::map<std::string, std::string> app_names;
  RETURN_IF_ERROR(call.reading.Once([&](Slice& slice) {
    ASSIGN_OR_RETURN(const Node* const node,
                     slice.view().nodes.Require(call.request.Argument("name")));
    Describe(slice.view(), *node, shown);
    for (const Allocation* const allocation :
         absl::MakeConstSpan(node->allocations).subspan(0, kMostAllocationsOfNode)) {
      Describe(slice.view(), *allocation, *running.add_allocations());
      const App& app = *allocation->request->app;
      app_names[absl::StrCat(Number(app.id()))] = app.facts.settings.name;
    }
    return absl::OkStatus();
  }));
  std::ranges::sort(*running.mutable_allocations(), {}, &v1::Allocation::id);
  ViewJson json = ToJsonTree(running);
  json["node"] = ToJsonTree(shown);
  json["app_names"] = app_names;
  return json;
}

}  // namespace fairshare
