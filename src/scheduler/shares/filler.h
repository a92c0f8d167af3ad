// Computes fair shares: what each queue would hold if the cluster were filled from empty in
// slivers. docs/concepts.md has the definition, and event_filler.h the method.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "resources/quantities.h"

namespace fairshare {

struct FillerQueue {
  int parent = -1;  // What AddQueue returned for it, or -1 for the root.
  double weight = 1;
  bool children_by_memory = false;  // Policy `fair`, in a queue that holds queues.
  Quantities min;
  Quantities max;
  KindSet max_kinds;
};

// One contender's demand for one set of kinds, on one pool of nodes.
struct FillerPart {
  int owner = -1;  // What AddQueue returned for it.
  KindSet kinds;
  Quantities demand;
  double most = 1;  // The part of that which it may get.
  int reach = 0;    // From NodeClasses::ReachOf. Only a PoolFiller looks at it.
};

// It copies what it is given and works in slices, so the tree may change while it runs.
class ShareFiller {
 public:
  // The fill stops when the parts of the cluster that are given out, summed over the kinds, reach
  // `most`. `kind_sets` are the sets of kinds that parts may use, ascending. `size` is how many
  // queues and parts to expect.
  static std::unique_ptr<ShareFiller> Create(const Quantities& capacity,
                                             const std::vector<KindSet>& kind_sets, size_t size,
                                             double most = kLanes);
  virtual ~ShareFiller() = default;

  // The root comes first, and every parent before its children. Each returns an index.
  virtual int AddQueue(const FillerQueue& queue) = 0;
  // Returns -1 for demand that can get nothing.
  virtual int AddPart(const FillerPart& part) = 0;

  // Works until it is done, which returns true, or `budget` is spent. A unit is one visit to a
  // queue or part.
  virtual bool Run(int64_t& budget) = 0;

  // Once Run is done.
  virtual RealQuantities ShareOf(int index) const = 0;
};

}  // namespace fairshare
