#include "scheduler/shares/share_keeper.h"

#include <algorithm>
#include <cmath>

namespace fairshare {

void ShareKeeper::NoteCapacityChange() {
  all_keys_stale_ = true;
  ledger_.set_shares_stale(true);
  for (const Kind kind : tree_.capacity_kinds()) {
    const int64_t now = tree_.capacity()[kind];
    const int64_t then = capacity_in_shares_[kind];
    if (std::min(now, then) > std::max(now, then) / 2) continue;
    urgent_ = true;
    refresh_.reset();
  }
}

void ShareKeeper::NoteSettingsChange() {
  refresh_.reset();
  all_keys_stale_ = true;
  ledger_.set_shares_stale(true);
}

absl::Time ShareKeeper::NextStepOfHistory() const {
  constexpr int kStepsPerHalfLife = 64;
  return refreshed_at_ + tree_.shortest_half_life() / kStepsPerHalfLife;
}

void ShareKeeper::NoteTime() {
  if (tree_.shortest_half_life() != absl::InfiniteDuration() &&
      tables_.now >= std::min(NextStepOfHistory(), refreshed_at_ + absl::Minutes(1)))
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

absl::Time ShareKeeper::next_refresh() const {
  if (tree_.root().totals.pending() == 0) return absl::InfiniteFuture();
  if (!fresh())
    return std::max(tables_.now, refresh_ ? ration_.paid_until() : ration_.allowed_from());
  return history_moves_ ? NextStepOfHistory() : absl::InfiniteFuture();
}

bool ShareKeeper::CatchUp() {
  if (fresh() || tree_.root().totals.pending() == 0) return true;
  const auto may_work = [&] { return urgent_ || next_refresh() <= tables_.now; };
  if (!may_work()) return true;
  const int64_t work = RunRefresh(kSlice);
  if (!urgent_) ration_.Spend(work, tables_.now);
  // One finished refresh is all that grants wait for, however stale it already is.
  urgent_ &= refresh_.has_value();
  return !refresh_ || !may_work();
}

void ShareKeeper::Work(int64_t budget) {
  while (budget > 0 && !fresh()) budget -= RunRefresh(budget);
}

NodeClasses* ShareKeeper::Classes() {
  if (ledger_.demands_with_selector() == 0 && tables_.nodes.reserving() == 0) return nullptr;
  const std::pair as_of(tables_.nodes.service_version(), ledger_.newest_pool());
  if (std::exchange(classes_as_of_, as_of) != as_of || !classes_) classes_.emplace(tables_.nodes);
  return &*classes_;
}

int64_t ShareKeeper::RunRefresh(int64_t budget) {
  if (!refresh_) {
    refresh_.emplace(tree_, ledger_, tables_.apps, tables_.now,
                     std::exchange(all_keys_stale_, false), Classes());
    refreshed_at_ = tables_.now;
    capacity_in_shares_ = tree_.capacity();
  }
  int64_t left = budget;
  if (refresh_->Run(left)) {
    history_moves_ = refresh_->history_moves();
    refresh_.reset();
    complete_as_of_ = refreshed_at_;
    ++version_;
  }
  return budget - left;
}

}  // namespace fairshare
