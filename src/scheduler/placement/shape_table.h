// Interns shapes, and keeps track of which of them any node could hold.
#pragma once

#include "absl/container/node_hash_map.h"
#include "scheduler/accounting/ledger.h"
#include "scheduler/model/shape.h"
#include "scheduler/placement/node_index.h"

namespace fairshare {

class ShapeTable {
 public:
  ShapeTable(NodeIndex& nodes, Ledger& ledger) : nodes_(nodes), ledger_(ledger) {}

  // While it `insists`, the request takes only the nodes that it prefers.
  Shape& Intern(const Quantities& amounts, const RequestSpec& request, bool insists,
                const std::vector<std::string>& avoided_nodes = {});
  // Makes the Ledger's entries for a request of an app that is in a leaf.
  void Attach(Request& request, Shape& shape) {
    ledger_.Attach(request, shape, IsPlaceable(shape, *request.app->queue));
  }
  // For a shape that has lost its last group.
  void Drop(Shape& shape);
  // Call after nodes have joined, left or changed.
  void UpdatePossible();

  static bool IsPlaceable(const Shape& shape, const Queue& leaf) {
    return shape.possible && (shape.pool->reserving == 0 || NodeIndex::CouldEverHold(shape, &leaf));
  }
  const absl::btree_map<uint64_t, const Shape*>& by_id() const { return by_id_; }
  bool are_alike() const { return shapes_.size() == 1 && shapes_.begin()->second.simple; }
  size_t size() const { return shapes_.size(); }

 private:
  using Key = std::tuple<Quantities, NodePool*, NodePool*, int64_t, std::string, int64_t,
                         std::vector<std::string>, bool, bool>;

  static Key KeyOf(const Shape& shape) {
    return {shape.amounts, shape.pool,    shape.preferred, shape.members,     shape.same_label,
            shape.ports,   shape.volumes, shape.spread,    shape.one_per_node};
  }

  NodeIndex& nodes_;
  Ledger& ledger_;
  // Hash order must not reach a decision.
  absl::node_hash_map<Key, Shape> shapes_;
  absl::btree_map<uint64_t, const Shape*> by_id_;
  uint64_t last_id_ = 0;
};

}  // namespace fairshare
