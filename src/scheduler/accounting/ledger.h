// The one writer of usage, demand and the order of waiting work. It only records: limits are
// checked before, by the code that decides.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "scheduler/accounting/lags.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/model/app.h"
#include "scheduler/model/node.h"
#include "scheduler/model/queue.h"
#include "scheduler/tables/queue_tree.h"

namespace fairshare {

class Ledger {
 public:
  Ledger(const QueueTree& tree, const KindTable& kinds, const absl::Time& now)
      : tree_(tree), kinds_(kinds), now_(now) {}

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
  // The queue has no apps, and is about to be freed or to change its path or what is below it.
  void Forget(Queue& queue);

  // Each brings the order up to date with something that changed outside the Ledger.
  void UpdateViability(ShapeGroup& group);
  void ApplyNewBounds(const std::vector<Queue*>& queues);
  void RekeyApp(App& app);
  void Rekey(Contender& contender);

  // Call when the time has moved, before anything else changes. It settles the lags if that is due.
  void NoteTime();
  void SettleLags();
  // Users go with their last app, but not while their shares are being worked out.
  void RemoveIdleUsers();
  Lags& lags() { return lags_; }
  const Lags& lags() const { return lags_; }
  // Those that should be stored.
  const std::vector<LagFacts>& changed_lags() const { return changed_lags_; }

  // No node has room for the group, so only nodes that gain room need try it.
  void MarkTried(ShapeGroup& group);
  // The account's quota has no room for the group.
  void Bar(ShapeGroup& group, Account& account);
  // Each changes a count of the request's allocations in every queue on its path.
  void PushUpHeld(Hold& hold, int64_t before, int64_t after);
  static void PushUpLeaving(Request& request, int64_t allocations);

  // Work that a max or limit on the request's path has refused for a hold may fit now.
  void ReopenCaps(const Request& request);

  // A volume is charged, as disk, once to each app, account and queue that has a holder of it.
  void ChargeByNode(const Allocation& allocation, int64_t sign);
  // Whether every max and limit leaves room for the shape's volumes on these nodes.
  fairshare::Bar FindChargeBar(const ShapeGroup& group, absl::Span<const Site> sites) const;
  bool AllowsCharges(const ShapeGroup& group, absl::Span<const Site> sites) const {
    return (group.shape->volumes.empty() && kinds_.models().empty()) ||
           !FindChargeBar(group, sites);
  }
  const absl::Time& now() const { return now_; }
  // The search has been refused by that, so the next release must wake everything.
  void NoteChargeRefused() { charge_refused_ = true; }

  // Nothing more fits anywhere, so reopened queues have had their chance.
  void CloseReopened();

  // Whether demand has changed in a way that could move a fair share.
  bool shares_stale() const { return shares_stale_; }
  void set_shares_stale(bool stale) { shares_stale_ = stale; }

  // The sets of kinds that live requests use, with the number of contenders whose apps use each.
  const std::map<KindSet, size_t>& kind_sets() const { return kind_sets_; }
  size_t demands() const { return demands_; }
  size_t demands_with_selector() const { return demands_with_selector_; }
  // The highest id of a pool that any demand has been for.
  uint64_t newest_pool() const { return newest_pool_; }
  // The queues whose past usage should be stored.
  const std::vector<Queue*>& changed_pasts() const { return changed_pasts_; }
  void ClearChanges();
  // Calls of PushUp so far.
  uint64_t changes() const { return changes_; }
  // So far. It is the part of the cost of a grant that the search does not see.
  int64_t moved_asks() const { return moved_asks_; }

 private:
  // The ids of the leaf, the contender and the shape, the stay, whether its apps are unstarted, and
  // the ids of its limits.
  using GroupKey =
      std::tuple<uint64_t, uint64_t, uint64_t, absl::Duration, bool, std::vector<uint64_t>>;
  static GroupKey KeyOfGroup(const Contender& contender, const ShapeGroup& group);

  ShapeGroup& GroupFor(const Request& request, Shape& shape, bool placeable);
  void DropGroup(ShapeGroup& group);
  void Unbar(Account& account, const Contender* refreshed_anyway);
  void NotePastUsage(Queue& queue);
  Part& PartFor(Contender& owner, KindSet kinds);
  void DropMember(Part& part);

  void AddRunnableDemand(ShapeGroup& group, int64_t allocations);
  void UpdateViabilityBelow(const Queue& queue);
  void Reopen(Queue& queue);
  void RefreshPath(Contender& from);

  const QueueTree& tree_;
  const KindTable& kinds_;
  const absl::Time& now_;
  std::map<GroupKey, ShapeGroup> groups_;
  std::vector<Queue*> changed_pasts_;
  uint64_t last_id_ = 0;  // Of a group or an account.
  std::vector<Queue*> reopened_;
  std::map<KindSet, size_t> kind_sets_;
  size_t demands_ = 0;
  size_t demands_with_selector_ = 0;
  uint64_t newest_pool_ = 0;
  std::map<uint64_t, Contender*> maybe_idle_users_;  // By id.

  Lags lags_;
  std::vector<LagFacts> changed_lags_;
  absl::Time lags_settled_ = absl::InfinitePast();
  absl::Time lags_listed_ = absl::InfinitePast();
  double since_settled_ = 0;  // In seconds.
  uint64_t changes_ = 0;
  uint64_t changes_when_settled_ = 0;
  int64_t moved_asks_ = 0;
  bool shares_stale_ = false;

  // Never iterated, so hash order cannot reach a decision.
  absl::flat_hash_map<std::tuple<const Totals*, const Node*, std::string>, int64_t> volume_holders_;
  bool charge_refused_ = false;
};

}  // namespace fairshare
