// Best-first search for the next grant.
//
// Among apps the first request in their order that fits is picked, but see AmongApps. In a parent
// each child is keyed by its own pick, and the lowest key wins. An entry's cached key is a lower
// bound on that, so the search stops at the first entry that could not beat the best so far.
#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/model/node.h"
#include "scheduler/model/queue.h"
#include "scheduler/placement/node_chooser.h"
#include "scheduler/placement/node_index.h"

namespace fairshare {

struct Pick {
  Request* request = nullptr;  // Null if nothing fits.
  Node* node = nullptr;
  const Part* turn_of = nullptr;  // The part whose standing it competes with.
  OrderKey key;                   // Of the child or app that it came from.
};

class Search {
 public:
  Search(const absl::Time& now, NodeIndex& nodes, NodeChooser& chooser, const NodeOrder& freed)
      : now_(now), nodes_(nodes), chooser_(chooser), freed_(freed) {}

  // Untried work may go to any node. The rest can fit only on the freed ones, or in a gap
  // if some have grown.
  Pick Run(Queue& root, bool gaps_have_grown);

  // The untried groups for which the last run found no node.
  const std::vector<ShapeGroup*>& roomless() const { return roomless_; }
  // Those that it found to be barred by a quota.
  const std::vector<std::pair<ShapeGroup*, Account*>>& barred() const { return barred_; }
  // Whether it skipped work that may be ahead of its pick.
  bool passed_over() const { return passed_over_; }
  // Queues and groups looked at so far: the measure of the search's work.
  int64_t visits() const { return visits_ + chooser_.visits(); }

 private:
  // What the queues above impose.
  struct Path {
    Sketch headroom;
    bool capped = false;
    bool reopened = false;
  };

  bool MayServe(const WaitingSummary& waiting, const Path& path);
  Pick In(Contender& contender, const Path& above);
  Pick InPart(const Part& part, const Path& path, const Pick& to_beat);
  Pick AmongApps(const Contender& owner, const Path& path);
  Pick AmongChildren(const Contender& parent, const Path& path);
  Pick ThroughChild(const WaitingOrder<Part>::Entry& entry, const Path& path);
  Node* NodeFor(ShapeGroup& group, const Path& path);

  const absl::Time& now_;
  NodeIndex& nodes_;
  NodeChooser& chooser_;
  const NodeOrder& freed_;
  const RoomSummary* freed_room_ = nullptr;
  const RoomSummary* gap_room_ = nullptr;  // Null unless some have grown.
  int64_t seconds_ = 0;                    // The time, while it is not.
  uint64_t last_parent_visit_ = 0;
  int64_t visits_ = 0;
  bool passed_over_ = false;
  std::vector<ShapeGroup*> roomless_;
  std::vector<std::pair<ShapeGroup*, Account*>> barred_;
};

}  // namespace fairshare
