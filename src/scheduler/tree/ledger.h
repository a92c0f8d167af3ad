// The one writer of usage, demand and the order of waiting work. It only records: limits are
// checked before, by the code that decides.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "scheduler/model/app.h"
#include "scheduler/model/queue.h"
#include "scheduler/tree/queue_tree.h"

namespace fairshare {

class Ledger {
 public:
  explicit Ledger(const QueueTree& tree) : tree_(tree) { reopened_.reserve(tree.queues().size()); }

  // Changes a request's counts of allocations, and pushes the change up to the root through every
  // total and every order. It cannot fail and does not allocate.
  void PushUp(Request& request, int64_t running, int64_t pending);

  // Makes the index entries that PushUp will need for this request.
  void Attach(Request& request, Shape& shape);
  // Removes those of an app that holds and wants nothing. Returns the shapes left unused.
  std::vector<Shape*> Detach(App& app);

  // Each brings the order up to date with something that changed outside the Ledger.
  void ReviewViability(ShapeGroup& group);
  void ReviewMaxes(const std::vector<Queue*>& queues);
  void RekeyApp(App& app);
  void RekeyQueue(Queue& queue);

  // No node has room for the group, so only nodes that gain room need try it.
  void MarkTried(ShapeGroup& group);
  // Nothing more fits anywhere, so reopened queues have had their chance.
  void CloseReopened();

  // Whether demand has changed in a way that could move a fair share.
  bool shares_stale() const { return shares_stale_; }
  void set_shares_stale(bool stale) { shares_stale_ = stale; }

  // The sets of kinds that live requests use, with the number of leaves that use each.
  const std::map<KindSet, size_t>& kind_sets() const { return kind_sets_; }
  size_t leaf_parts() const { return leaf_parts_; }
  // So far. It is the part of the cost of a grant that the search does not see.
  int64_t moved_asks() const { return moved_asks_; }

 private:
  ShapeGroup& GroupFor(Queue& leaf, Shape& shape);
  Part& PartFor(Queue& queue, KindSet kinds);
  void DropMember(Part& part);

  void AddRunnableDemand(ShapeGroup& group, int64_t allocations);
  void Reopen(Queue& queue);
  void RefreshPath(Queue& leaf);

  const QueueTree& tree_;
  // By the age of the leaf and the id of the shape.
  std::map<std::pair<uint64_t, uint64_t>, ShapeGroup> groups_;
  std::vector<Queue*> reopened_;
  std::map<KindSet, size_t> kind_sets_;
  size_t leaf_parts_ = 0;
  int64_t moved_asks_ = 0;
  bool shares_stale_ = false;
};

}  // namespace fairshare
