// Whether a request may use a node, whatever runs there now, and if not, why.
#pragma once

#include "base/queue_path.h"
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
  kBooked,
  kChargeLimit,  // Its volumes or its model of GPU would pass a max or limit.
};

inline bool IsOpenTo(const Booking& booking, const Queue& leaf) {
  return !booking.queue.empty() && IsUnder(leaf.path, booking.queue);
}

// The first that work in this leaf would run into if it stayed until then, or null.
inline const Booking* FindBooking(const Node& node, const Queue& leaf, absl::Time until) {
  const auto found = std::ranges::find_if(node.bookings, [&](const Booking* booking) {
    return until > booking->from && !IsOpenTo(*booking, leaf);
  });
  return found == node.bookings.end() ? nullptr : *found;
}

// What may keep the group off a node that has room for it.
inline Misfit FindObjection(Node& node, const ShapeGroup& group, const Ledger& ledger) {
  if (FindBooking(node, *group.leaf, ledger.now() + group.stay) != nullptr) return Misfit::kBooked;
  return ledger.AllowsCharges(group, {{&node, 1}}) ? Misfit::kNone : Misfit::kChargeLimit;
}

inline Misfit FindMisfit(Node& node, const Request& request, const Ledger& ledger) {
  const Shape& shape = *request.shape;
  if (node.in_service() ? !NodeIndex::InPool(node, *shape.pool)
                        : !Matches(shape.pool->selector, node.facts.spec))
    return Misfit::kSelector;
  if (SharedLabelOf(node, shape) == nullptr) return Misfit::kSharedLabel;
  if (!Room::WouldFitOne(node, shape, *request.leaf)) return Misfit::kSize;
  if (node.draining) return Misfit::kDraining;
  if (node.state != NodeState::kReady) return Misfit::kUnreachable;
  return FindObjection(node, *request.group, ledger);
}

}  // namespace fairshare
