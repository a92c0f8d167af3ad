// Why a request waits although the cluster would have room: nodes that are away or booked.
#pragma once

#include "scheduler/inspect/wait_reason.h"

namespace fairshare {

// If it could run only with nodes that take no work. It looks at `most_nodes` of those.
std::optional<WaitReason> FindNodesAway(const CoreView& view, const Request& request,
                                        size_t most_nodes);

// The first of a few nodes that have room for it and yet object, or null.
Node* FindObjector(const CoreView& view, const Request& request);

WaitReason OfBooking(const CoreView& view, const Request& request, const Node& node,
                     const Booking& booking);

}  // namespace fairshare
