// Decides when fair shares are recomputed. The work is rationed by counting, never by a clock that
// the core would have to read, so the same commands always give the same grants.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "scheduler/shares/share_refresh.h"
#include "scheduler/shares/steady_shares.h"

namespace fairshare {

class ShareKeeper {
 public:
  // The credit that each kind of change earns, in the refresh's units of some 50 ns.
  static constexpr int64_t kPerAllocation = 1;
  static constexpr int64_t kPerRequest = 50;
  static constexpr int64_t kPerNode = 200;
  // About a millisecond.
  static constexpr int64_t kSlice = 10'000;

  ShareKeeper(const QueueTree& tree, Ledger& ledger, const AppTable& apps, const absl::Time& now)
      : tree_(tree), ledger_(ledger), apps_(apps), now_(now) {}

  void Earn(int64_t credit) { credit_ += credit; }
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

  // Spends the credit that has been earned, a slice at most. Returns false if grants should wait
  // for another slice.
  bool SpendCredit();
  // The same, for a caller to whom shares matter however few are waiting.
  bool CatchUp();
  // Changes up to this time are in the shares.
  absl::Time as_of() const { return fresh() ? now_ : complete_as_of_; }
  // Works for `budget` units, whatever the credit.
  void Work(int64_t budget);

 private:
  int64_t RunRefresh(int64_t budget);
  bool IsSmall() const;
  bool SharesCouldDecideAGrant() const;

  const QueueTree& tree_;
  Ledger& ledger_;
  const AppTable& apps_;
  const absl::Time& now_;
  SteadyShares steady_{tree_};
  uint64_t driver_limits_version_ = 0;  // Of the tree.
  absl::Time refreshed_at_ = absl::InfinitePast();
  absl::Time complete_as_of_ = absl::InfinitePast();
  std::optional<ShareRefresh> refresh_;
  bool all_keys_stale_ = false;
  Quantities capacity_in_shares_;  // At the start of the last refresh.
  int64_t credit_ = 0;
  absl::Time credited_until_ = absl::InfinitePast();
};

}  // namespace fairshare
