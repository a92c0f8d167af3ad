// Whether a request may use a node, whatever runs there now, and if not, why.
#pragma once

#include "scheduler/accounting/ledger.h"
#include "scheduler/placement/node_index.h"

namespace fairshare {

// In the order in which they are looked for.
enum class Misfit : uint8_t {
  kNone,
  kSelector,
  kSharedLabel,  // It lacks the label that a gang's nodes must share.
  kSize,         // It would have no room even if it were empty.
  kDraining,
  kUnreachable,
  kVolumeLimit,  // Its volumes would pass a max or limit on disk.
};

inline Misfit FindMisfit(Node& node, const Request& request, const Ledger& ledger) {
  const Shape& shape = *request.shape;
  if (node.in_service() ? !NodeIndex::InPool(node, *shape.pool)
                        : !Matches(shape.pool->selector, node.facts.spec))
    return Misfit::kSelector;
  if (SharedLabelOf(node, shape) == nullptr) return Misfit::kSharedLabel;
  if (!Room::WouldFitOne(node, shape, *request.leaf)) return Misfit::kSize;
  if (node.draining) return Misfit::kDraining;
  if (node.state != NodeState::kReady) return Misfit::kUnreachable;
  return ledger.AllowsVolumes(*request.group, {{&node, 1}}) ? Misfit::kNone : Misfit::kVolumeLimit;
}

}  // namespace fairshare
