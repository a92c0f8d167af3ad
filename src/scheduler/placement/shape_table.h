// Interns shapes, and keeps track of which of them any node could hold.
#pragma once

#include <utility>

#include "absl/container/node_hash_map.h"
#include "scheduler/model/shape.h"
#include "scheduler/placement/node_index.h"
#include "scheduler/tree/ledger.h"

namespace fairshare {

class ShapeTable {
 public:
  ShapeTable(NodeIndex& nodes, Ledger& ledger) : nodes_(nodes), ledger_(ledger) {}

  Shape& Intern(const Quantities& amounts, const Selector& selector);
  // For a shape that has lost its last group.
  void Drop(Shape& shape);
  // Call after nodes have joined, left or changed.
  void ReviewPossible();

  size_t size() const { return shapes_.size(); }

 private:
  NodeIndex& nodes_;
  Ledger& ledger_;
  // By amounts and the id of the pool. Never iterated, so hash order cannot reach a decision.
  absl::node_hash_map<std::pair<Quantities, uint64_t>, Shape> shapes_;
  uint64_t last_id_ = 0;
};

}  // namespace fairshare
