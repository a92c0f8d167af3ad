// The nodes, counted by state and by size, and listed for the heat map.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "fairshare/v1/types.pb.h"
#include "web/core_reader.h"

namespace fairshare {

// Nodes with the same counts of everything, and the same memory to a GiB.
struct NodeGroup {
  Quantities each;  // Zero for the one group that takes all others, once there are many.
  int64_t nodes = 0;
  int64_t idle = 0;
  Quantities capacity;  // Of those that are not lost.
  Quantities usage;
  Quantities free;  // What any queue could take, on those that take work.
  Quantities most_free;
};

struct CountedNode {
  std::string name;
  v1::NodeState state = v1::NODE_STATE_UNSPECIFIED;
  bool holds = false;
  const NodeGroup* group = nullptr;
  Quantities capacity;
  Quantities usage;
};

struct NodeCensus {
  KindTable kinds;
  std::array<int64_t, v1::NodeState_ARRAYSIZE> by_state{};
  int64_t holding = 0;
  // The rest is only of the nodes that were asked for.
  std::map<std::vector<int64_t>, NodeGroup> groups;
  std::vector<CountedNode> listed;
};

struct NodeChoice {
  std::string text;  // Part of the name, or of a label as "key=value", in lower case.
  v1::NodeState state = v1::NODE_STATE_UNSPECIFIED;
  bool only_holding = false;
  size_t most_listed = 0;
};

absl::Status CountNodes(Reading& reading, const NodeChoice& choice, NodeCensus& census);

}  // namespace fairshare
