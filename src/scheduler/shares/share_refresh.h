// One recomputation of the fair shares, in slices: read the tree, fill, then publish the shares and
// the keys that depend on them. Grants may go on between slices.
#pragma once

#include <cstdint>
#include <memory>

#include "scheduler/accounting/ledger.h"
#include "scheduler/shares/barred_demand.h"
#include "scheduler/shares/filler.h"
#include "scheduler/shares/node_classes.h"
#include "scheduler/tables/app_table.h"
#include "scheduler/tables/queue_tree.h"

namespace fairshare {

class ShareRefresh {
 public:
  // Apps' keys are shares of the cluster, so they need renewing only if its size has changed.
  // `classes` is null if all work may use every node.
  ShareRefresh(const QueueTree& tree, Ledger& ledger, const AppTable& apps, const absl::Time& now,
               bool rekey_apps, NodeClasses* classes);

  // Works until it is done, which returns true, or `budget` is spent.
  bool Run(int64_t& budget);
  // Whether time alone will move the weights that history gives.
  bool history_moves() const { return history_moves_; }

 private:
  void Read(Queue& queue);
  void ReadDemands(const Contender& contender);
  void Publish(Contender& contender);
  void Publish(Demand& demand, Part& part);
  bool RekeyApps(int64_t& budget);

  const QueueTree& tree_;
  Ledger& ledger_;
  const AppTable& apps_;
  std::unique_ptr<ShareFiller> filler_;
  size_t read_ = 0;
  bool all_read_ = false;
  bool filled_ = false;
  size_t unpublished_ = 0;
  const absl::Time& now_;
  BarredDemand barred_demand_;
  bool rekey_apps_;
  NodeClasses* classes_;
  std::vector<uint64_t> regions_;  // By reach.
  bool history_moves_ = false;
  AppId next_app_{};
};

}  // namespace fairshare
