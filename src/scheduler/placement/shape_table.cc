#include "scheduler/placement/shape_table.h"

namespace fairshare {

Shape& ShapeTable::Intern(const Quantities& amounts, const RequestSpec& request, bool insists,
                          const std::vector<std::string>& avoided_nodes) {
  const Placement& placement = request.placement;
  Shape wanted{.kinds = amounts.Kinds(),
               .pool = &nodes_.PoolFor(
                   Without(insists ? PreferredSelector(request) : request.selector, avoided_nodes)),
               .amounts = amounts,
               .members = placement.gang ? std::max<int64_t>(request.number, 1) : 1,
               .same_label = placement.same_label,
               .ports = placement.ports,
               .volumes = placement.volumes,
               .spread = placement.spread,
               .one_per_node = placement.one_per_node};
  if (!insists && !placement.prefer.empty())
    wanted.preferred = &nodes_.PoolFor(Without(PreferredSelector(request), avoided_nodes));
  const auto [at, is_new] = shapes_.try_emplace(KeyOf(wanted), wanted);
  Shape& shape = at->second;
  if (!is_new) return shape;

  shape.id = ++last_id_;
  for (const auto& [kind, amount] : request.resources) {
    if (IsModelKind(kind)) shape.model = kind;
  }
  shape.simple =
      shape.members == 1 && shape.ports == 0 && shape.volumes.empty() && shape.same_label.empty();
  shape.sketch = Sketch(amounts, shape.kinds);
  shape.total.AddTimes(amounts, shape.kinds, shape.members);
  shape.possible = NodeIndex::CouldEverHold(shape);
  shape.pool->shapes[shape.id] = &shape;
  by_id_[shape.id] = &shape;
  if (shape.preferred != nullptr) ++shape.preferred->preferrers;
  return shape;
}

void ShapeTable::Drop(Shape& shape) {
  NodePool& pool = *shape.pool;
  if (shape.preferred != nullptr) {
    --shape.preferred->preferrers;
    nodes_.DropIfUnused(*shape.preferred);
  }
  pool.shapes.erase(shape.id);
  by_id_.erase(shape.id);
  shapes_.erase(KeyOf(shape));
  nodes_.DropIfUnused(pool);
}

void ShapeTable::UpdatePossible() {
  for (NodePool* const pool : nodes_.TakeChangedPools()) {
    for (const auto& [id, shape] : pool->shapes) {
      const bool may_change = shape->possible ? pool->shrank : pool->grew;
      const bool changes = may_change && NodeIndex::CouldEverHold(*shape) != shape->possible;
      if (!changes && !pool->had_reservations) continue;
      if (changes) shape->possible = !shape->possible;
      for (const auto& [group_id, group] : shape->groups) {
        group->placeable = IsPlaceable(*shape, *group->leaf);
        ledger_.UpdateViability(*group);
      }
    }
    pool->grew = pool->shrank = false;
    pool->had_reservations = pool->reserving > 0;
  }
}

}  // namespace fairshare
