// What one allocation needs. Identical needs share one Shape, so they are judged once.
#pragma once

#include <cstdint>
#include <map>

#include "resources/quantities.h"
#include "scheduler/order/sketch.h"

namespace fairshare {

struct NodePool;
struct ShapeGroup;

struct Shape {
  KindSet kinds;
  NodePool* pool = nullptr;  // The nodes that its selector matches.
  Quantities amounts;
  Sketch sketch;
  uint64_t id = 0;

  // Some node in the pool is large enough, were it empty.
  bool possible = false;
  // NodeIndex::room_version() when a search last found no room. It spares repeating the search.
  uint64_t roomless_at = 0;
  // Who asks for it, by id. The shape goes with its last group.
  std::map<uint64_t, ShapeGroup*> groups;
};

}  // namespace fairshare
