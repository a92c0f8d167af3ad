// Keeps a node's account of its heavy resources, and of what it withholds from `free`.
#pragma once

#include "resources/kind_table.h"
#include "scheduler/model/app.h"
#include "scheduler/model/node.h"

namespace fairshare {

// The spec must have been checked.
Resources CapacityOf(const NodeSpec& spec, const KindTable& kinds);

// Chooses the ports, devices and volumes for one more allocation. Null if it needs none.
CopyOnWrite<HeavyResources> ChooseHeavy(const Node& node, const Shape& shape);

// Gives each volume the size that its other holders have, even if the node has since changed it.
// The first holder is charged for a volume and the last is refunded, so they must agree.
void MatchVolumesInUse(const Node& node, CopyOnWrite<HeavyResources>& held);

// After the allocation has joined or left its list.
void Occupy(const Allocation& allocation);
void Vacate(const Allocation& allocation);

// What Node::taken should be.
CopyOnWrite<HeavyResources> SumTaken(const Node& node);
// After its capacity or leftovers have changed, or its work has moved to another queue.
void RecountTaken(Node& node);
// After its holds have changed. It also tells each hold how far it has come.
void Rewithhold(Node& node);

// The free room that the node keeps for its holds.
Quantities HeldOn(const Node& node);

// How much of each of the node's models these devices are.
Quantities ModelsOf(const Node& node, const HeavyResources* held, const KindTable& kinds);

}  // namespace fairshare
