#include "scheduler/placement/shape_table.h"

namespace fairshare {

Shape& ShapeTable::Intern(const Quantities& amounts, const Selector& selector) {
  NodePool& pool = nodes_.PoolFor(selector);
  Shape& shape = shapes_[{amounts, pool.id}];
  if (shape.pool != nullptr) return shape;
  shape.id = ++last_id_;
  shape.kinds = amounts.Kinds();
  shape.pool = &pool;
  shape.amounts = amounts;
  shape.sketch = Sketch(amounts, shape.kinds);
  shape.possible = NodeIndex::CouldEverHold(shape);
  pool.shapes[shape.id] = &shape;
  return shape;
}

void ShapeTable::Drop(Shape& shape) {
  NodePool& pool = *shape.pool;
  pool.shapes.erase(shape.id);
  shapes_.erase(std::pair(shape.amounts, pool.id));
  nodes_.DropIfUnused(pool);
}

void ShapeTable::ReviewPossible() {
  for (NodePool* const pool : nodes_.TakeChangedPools()) {
    for (const auto& [id, shape] : pool->shapes) {
      const bool may_change = shape->possible ? pool->shrank : pool->grew;
      if (!may_change || NodeIndex::CouldEverHold(*shape) == shape->possible) continue;
      shape->possible = !shape->possible;
      for (const auto& [leaf, group] : shape->groups) ledger_.ReviewViability(*group);
    }
    pool->grew = pool->shrank = false;
  }
}

}  // namespace fairshare
