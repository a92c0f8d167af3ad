#include "scheduler/shares/share_keeper.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fairshare {
namespace {

// Up to this many queues and parts are refreshed whole, before the next grant.
constexpr size_t kSmallTree = 1024;
// Time earns a small tree credit too, so that it may take about a twentieth of a busy loop.
constexpr absl::Duration kTimePerCredit = absl::Microseconds(1);
constexpr int64_t kMostSavedCredit = 200'000;
// Enough for any tree. Shares of a cluster that has halved or doubled are of no use.
constexpr int64_t kCreditForNewCluster = int64_t{1} << 40;

}  // namespace

void ShareKeeper::NoteCapacityChange() {
  all_keys_stale_ = true;
  ledger_.set_shares_stale(true);
  for (const Kind kind : tree_.capacity_kinds()) {
    const int64_t now = tree_.capacity()[kind];
    const int64_t then = capacity_in_shares_[kind];
    if (std::min(now, then) > std::max(now, then) / 2) continue;
    credit_ = kCreditForNewCluster;
    refresh_.reset();
  }
}

void ShareKeeper::NoteSettingsChange() {
  refresh_.reset();
  all_keys_stale_ = true;
  ledger_.set_shares_stale(true);
}

void ShareKeeper::NoteTime() {
  if (tree_.shortest_half_life() == absl::InfiniteDuration()) return;
  constexpr int kStepsPerHalfLife = 64;
  if (now_ >=
      refreshed_at_ + std::min(tree_.shortest_half_life() / kStepsPerHalfLife, absl::Minutes(1)))
    ledger_.set_shares_stale(true);
}

void ShareKeeper::UpdateDriverLimits() {
  if (std::exchange(driver_limits_version_, tree_.version()) == tree_.version()) return;
  for (const auto& [id, queue] : tree_.with_driver_limits()) {
    const double part =
        std::ranges::find(queue->settings.limits, Holder::kDrivers, &Limit::holder)->driver_share;
    Quantities max = steady_.Of(*queue);
    for (const Kind kind : max.Kinds())
      max[kind] = std::llround(part * static_cast<double>(max[kind]));
    if (std::exchange(queue->quotas[{Holder::kDrivers, "*"}].max, max) == max) continue;
    ledger_.ApplyNewBounds({queue});
    ledger_.set_shares_stale(true);
  }
}

bool ShareKeeper::SpendCredit() {
  if (fresh() || !SharesCouldDecideAGrant()) {
    credit_ = std::min(credit_, IsSmall() ? kMostSavedCredit : 0);
    return true;
  }
  return CatchUp();
}

bool ShareKeeper::CatchUp() {
  if (IsSmall()) {
    const absl::Duration elapsed = now_ - std::exchange(credited_until_, now_);
    credit_ =
        std::min(credit_ + std::min(elapsed / kTimePerCredit, kMostSavedCredit), kMostSavedCredit);
    while (credit_ > 0 && !fresh()) credit_ -= RunRefresh(std::numeric_limits<int32_t>::max());
    return true;
  }
  if (credit_ > 0) credit_ -= RunRefresh(std::min(credit_, kSlice));
  // One finished refresh is all that grants wait for, however stale it already is.
  if (!refresh_) credit_ = std::min<int64_t>(credit_, 0);
  return credit_ <= 0;
}

void ShareKeeper::Work(int64_t budget) {
  while (budget > 0 && !fresh()) budget -= RunRefresh(budget);
}

int64_t ShareKeeper::RunRefresh(int64_t budget) {
  if (!refresh_) {
    refresh_.emplace(tree_, ledger_, apps_, now_, std::exchange(all_keys_stale_, false));
    refreshed_at_ = now_;
    capacity_in_shares_ = tree_.capacity();
  }
  int64_t left = budget;
  if (refresh_->Run(left)) {
    refresh_.reset();
    complete_as_of_ = refreshed_at_;
  }
  return budget - left;
}

bool ShareKeeper::IsSmall() const {
  constexpr size_t kAppsPerQueue = 16;
  const size_t apps = all_keys_stale_ ? apps_.by_id().size() / kAppsPerQueue : 0;
  return tree_.queues().size() + ledger_.leaf_parts() + apps <= kSmallTree;
}

// With one leaf waiting for one set of kinds, or none, any shares give the same grants.
bool ShareKeeper::SharesCouldDecideAGrant() const {
  if (!keys_current()) return true;
  const Part* only = nullptr;
  for (const std::unique_ptr<Part>& part : tree_.root().parts) {
    if (!part->children.empty() && std::exchange(only, part.get()) != nullptr) return true;
  }
  for (; only != nullptr && !only->children.empty(); only = &only->children.first().owner()) {
    if (only->children.has_several()) return true;
  }
  return false;
}

}  // namespace fairshare
