// Where a queue stands against its share.
#pragma once

#include "scheduler/inspect/core_view.h"

namespace fairshare {

struct ShareStanding {
  enum class Place : uint8_t {
    kIdle,
    kUnder,  // It has work waiting that could run, and under 95% of its share of all that needs.
    kAt,
    kOver,   // It holds more than 105% of its share of some kind.
    kStuck,  // It holds nothing, and none of its work can start.
  };

  Place place = Place::kIdle;
  double ratio = 0;  // Usage / fair share in the kinds that decide `place`. It may be infinite.
  double gap = 0;    // How far under or over it is, as a part of the cluster.
};

ShareStanding StandingOf(const CoreView& view, const Queue& queue);
const char* PlaceText(ShareStanding::Place place);
double PartOfCluster(const CoreView& view, const Quantities& amounts, KindSet kinds);
// Of the nodes in that state which take no work. Those that drain count as ready.
Quantities CapacityAway(const CoreView& view, NodeState state);

}  // namespace fairshare
