// Decides when fair shares are recomputed.
#pragma once

#include <optional>

#include "absl/time/time.h"
#include "scheduler/shares/ration.h"
#include "scheduler/shares/share_refresh.h"
#include "scheduler/shares/steady_shares.h"
#include "scheduler/tables/tables.h"

namespace fairshare {

class ShareKeeper {
 public:
  // What each kind of change pays for, in the refresh's units of some 50 ns.
  static constexpr int64_t kPerAllocation = 100;
  static constexpr int64_t kPerRequest = 100;
  static constexpr int64_t kPerNode = 200;
  // About a millisecond.
  static constexpr int64_t kSlice = 10'000;

  ShareKeeper(const Tables& tables, Ledger& ledger)
      : tables_(tables), tree_(tables.tree), ledger_(ledger) {}

  void Earn(int64_t credit) { ration_.Earn(credit); }
  void NoteCapacityChange();
  // Call before queues are removed or reordered by a reload.
  void NoteSettingsChange();
  // History moves the weights as time passes.
  void NoteTime();
  // `max_driver_share` follows the steady shares, and so any change of the tree.
  void UpdateDriverLimits();

  const SteadyShares& steady() const { return steady_; }
  bool fresh() const { return !refresh_ && !ledger_.shares_stale(); }
  bool refreshing() const { return refresh_.has_value(); }
  // While this is false, cached keys may come from older shares or an older cluster size.
  bool keys_current() const { return !refresh_ && !all_keys_stale_; }
  // Changes up to this time are in the shares.
  absl::Time as_of() const { return fresh() ? tables_.now : complete_as_of_; }
  // It rises with each refresh that ends.
  uint64_t version() const { return version_; }

  // Works for a slice at most, if the ration allows and any work waits. Returns false if grants
  // should wait for another slice.
  bool CatchUp();
  // When that next has something to do.
  absl::Time next_refresh() const;
  // Past usage is still fading or growing, and the shares with it.
  bool history_moves() const { return history_moves_; }
  // Works for `budget` units, whatever the ration.
  void Work(int64_t budget);

 private:
  int64_t RunRefresh(int64_t budget);
  NodeClasses* Classes();
  absl::Time NextStepOfHistory() const;

  const Tables& tables_;
  const QueueTree& tree_;
  Ledger& ledger_;
  SteadyShares steady_{tree_};
  uint64_t driver_limits_version_ = 0;  // Of the tree.
  std::optional<NodeClasses> classes_;
  std::pair<uint64_t, uint64_t> classes_as_of_;  // The nodes in service, and the newest pool.
  std::optional<ShareRefresh> refresh_;
  absl::Time refreshed_at_ = absl::InfinitePast();
  absl::Time complete_as_of_ = absl::InfinitePast();
  uint64_t version_ = 0;
  bool all_keys_stale_ = false;
  bool history_moves_ = false;
  bool urgent_ = false;            // The shares are of a cluster that has since halved or doubled.
  Quantities capacity_in_shares_;  // At the start of the last refresh.
  // About a twentieth of a busy loop.
  Ration ration_{{absl::Microseconds(1), 200'000, absl::Seconds(30)}};
};

}  // namespace fairshare
