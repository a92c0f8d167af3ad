// Checks of what nodes say of themselves.
#pragma once

#include "absl/status/statusor.h"
#include "resources/kind_table.h"
#include "scheduler/model/specs.h"

namespace fairshare {

// Adds the node's kinds to `kinds`, and returns it in the one form that the core keeps: kinds
// spelled as the table spells them, ports merged, and the paths of reservations whole and
// lowercase.
absl::StatusOr<NodeSpec> CheckedNode(NodeSpec node, KindTable& kinds);
// The part of that for ports, devices, volumes and reservations. Volumes may set the disk.
absl::Status CheckHeavy(NodeSpec& node, const KindTable& kinds, Quantities& capacity);

absl::Status CheckPortRange(PortRange range);
absl::Status CheckReported(const ReportedAllocation& running);

}  // namespace fairshare
