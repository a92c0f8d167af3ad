#include "scheduler/shares/filler.h"

#include "base/limits.h"
#include "scheduler/shares/event_filler.h"

namespace fairshare {

std::unique_ptr<ShareFiller> ShareFiller::Create(const Quantities& capacity,
                                                 const std::vector<KindSet>& kind_sets, size_t size,
                                                 double most) {
  KindSet used;
  for (const KindSet kinds : kind_sets) used = used | kinds;
  // Time grows with the width of the vectors, and few clusters need the full width.
  if (used.size() <= 4)
    return std::make_unique<EventFiller<4, 64>>(capacity, kind_sets, size, most);
  if (used.size() <= 8 && kind_sets.size() <= 64)
    return std::make_unique<EventFiller<8, 64>>(capacity, kind_sets, size, most);
  return std::make_unique<EventFiller<kLanes, limits::kKindSets>>(capacity, kind_sets, size, most);
}

}  // namespace fairshare
