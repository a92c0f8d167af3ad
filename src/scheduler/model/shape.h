// What one allocation needs. Identical needs share one Shape, so they are judged once.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "resources/quantities.h"
#include "scheduler/order/sketch.h"

namespace fairshare {

struct NodePool;
struct ShapeGroup;

struct Shape {
  bool simple = true;  // One allocation, with no ports or volumes.
  KindSet kinds;
  NodePool* pool = nullptr;  // The nodes that its selector matches.
  Quantities amounts;
  Sketch sketch;
  Quantities total;  // Of all its members, which is what a max must allow.
  int64_t members = 1;
  std::string same_label;
  int64_t ports = 0;
  std::vector<std::string> volumes;
  bool spread = false;
  bool one_per_node = false;
  std::string model;              // The kind of GPU that it names, if any.
  NodePool* preferred = nullptr;  // Tried before the rest of `pool`.

  uint64_t id = 0;

  // Some node in the pool is large enough, were it empty.
  bool possible = false;
  // NodeIndex::room_version() when a search last found no room. It spares repeating the search.
  uint64_t roomless_at = 0;
  // Who asks for it, by id. The shape goes with its last group.
  std::map<uint64_t, ShapeGroup*> groups;
};

}  // namespace fairshare
