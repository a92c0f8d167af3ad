// The one writer of usage, demand and the order of waiting work. It only records: limits are
// checked before, by the code that decides.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "scheduler/model/app.h"
#include "scheduler/model/node.h"
#include "scheduler/model/queue.h"
#include "scheduler/tables/queue_tree.h"

namespace fairshare {

class Ledger {
 public:
  Ledger(const QueueTree& tree, const absl::Time& now) : tree_(tree), now_(now) {}

  // Changes a request's counts of allocations, and pushes the change up to the root through every
  // total and every order. It cannot fail and does not allocate.
  void PushUp(Request& request, int64_t running, int64_t pending);

  // Puts an app with no requests attached into a leaf, and opens its accounts.
  void Enter(App& app, Queue& leaf);
  // Makes the index entries that PushUp will need for this request. See ShapeGroup::placeable.
  void Attach(Request& request, Shape& shape, bool placeable);
  // Undoes both for an app that holds and wants nothing. Returns the shapes left unused.
  std::vector<Shape*> Leave(App& app);
  // Undoes Attach for a request that holds and wants nothing. Returns its shape if that is unused.
  Shape* Detach(Request& request);
  // All that a request is charged for, while it is out of the tree.
  struct Charge {
    int64_t running = 0;
    int64_t pending = 0;
    int64_t leaving = 0;
    absl::Time waiting_since;
  };
  Charge Uncharge(Request& request);
  void Recharge(Request& request, const Charge& charge);
  // The queue is about to be freed.
  void Forget(Queue& queue);

  // Each brings the order up to date with something that changed outside the Ledger.
  void UpdateViability(ShapeGroup& group);
  void ApplyNewBounds(const std::vector<Queue*>& queues);
  void RekeyApp(App& app);
  void RekeyQueue(Queue& queue);

  // No node has room for the group, so only nodes that gain room need try it.
  void MarkTried(ShapeGroup& group);
  // The account's quota has no room for the group.
  void Bar(ShapeGroup& group, Account& account);
  // Each changes a count of the request's allocations in every queue on its path.
  void PushUpHeld(Request& request, int64_t allocations, bool preempts);
  static void PushUpLeaving(Request& request, int64_t allocations);

  // A volume is charged, as disk, once to each app, account and queue that has a holder of it.
  void ChargeVolumes(const Allocation& allocation, int64_t holders);
  // Whether every max and limit leaves room for the shape's volumes on these nodes.
  bool AllowsVolumes(const ShapeGroup& group, absl::Span<const Site> sites) const;
  // The search has been refused by that, so the next release must wake everything.
  void NoteVolumesRefused() { volume_refused_ = true; }

  // Nothing more fits anywhere, so reopened queues have had their chance.
  void CloseReopened();

  // Whether demand has changed in a way that could move a fair share.
  bool shares_stale() const { return shares_stale_; }
  void set_shares_stale(bool stale) { shares_stale_ = stale; }

  // The sets of kinds that live requests use, with the number of leaves that use each.
  const std::map<KindSet, size_t>& kind_sets() const { return kind_sets_; }
  size_t leaf_parts() const { return leaf_parts_; }
  // The queues whose past usage should be stored.
  const std::vector<Queue*>& changed_pasts() const { return changed_pasts_; }
  void ClearChangedPasts();
  // So far. It is the part of the cost of a grant that the search does not see.
  int64_t moved_asks() const { return moved_asks_; }

 private:
  // The ids of the leaf and the shape, whether its apps are unstarted, and the ids of its limits.
  using GroupKey = std::tuple<uint64_t, uint64_t, bool, std::vector<uint64_t>>;
  static GroupKey KeyOf(const Queue& leaf, const ShapeGroup& group);

  ShapeGroup& GroupFor(const Request& request, Shape& shape, bool placeable);
  void DropGroup(ShapeGroup& group);
  void Unbar(Account& account, const Queue* refreshed_anyway);
  void NotePastUsage(Queue& queue);
  Part& PartFor(Queue& queue, KindSet kinds);
  void DropMember(Part& part);

  void AddRunnableDemand(ShapeGroup& group, int64_t allocations);
  void UpdateViabilityBelow(const Queue& queue);
  void Reopen(Queue& queue);
  void RefreshPath(Queue& leaf);

  const QueueTree& tree_;
  const absl::Time& now_;
  std::map<GroupKey, ShapeGroup> groups_;
  std::vector<Queue*> changed_pasts_;
  uint64_t last_id_ = 0;  // Of a group or an account.
  std::vector<Queue*> reopened_;
  std::map<KindSet, size_t> kind_sets_;
  size_t leaf_parts_ = 0;
  int64_t moved_asks_ = 0;
  bool shares_stale_ = false;

  // Never iterated, so hash order cannot reach a decision.
  absl::flat_hash_map<std::tuple<const Totals*, const Node*, std::string>, int64_t> volume_holders_;
  bool volume_refused_ = false;
};

}  // namespace fairshare
