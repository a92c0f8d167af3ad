#include "scheduler/shares/share_refresh.h"

#include <cmath>

#include "scheduler/accounting/history.h"
#include "scheduler/accounting/staleness.h"

namespace fairshare {
namespace {

// The definition's tie-breaker moves shares by millionths. Undoing that where the share is nearly
// a whole core or MiB shows 3 for 2.999997, and lets equal ratios tie.
double Tidied(double share, Kind kind) {
  constexpr double kNoise = 4e-6;
  const double step = kind == kMemory || kind == kDisk ? 1 << 20 : 1000;
  for (const double unit : {step, 1.0}) {
    const double nearest = std::round(share / unit) * unit;
    if (std::abs(share - nearest) <= std::min(share * kNoise, unit / 100)) return nearest;
  }
  return share;
}

}  // namespace

ShareRefresh::ShareRefresh(const QueueTree& tree, Ledger& ledger, const AppTable& apps,
                           const absl::Time& now, bool rekey_apps)
    : tree_(tree), ledger_(ledger), apps_(apps), now_(now), rekey_apps_(rekey_apps) {
  std::vector<KindSet> kind_sets;
  for (const auto& [kinds, leaves] : ledger.kind_sets()) kind_sets.push_back(kinds);
  filler_ =
      ShareFiller::Create(tree.capacity(), kind_sets, tree.queues().size() + ledger.leaf_parts());
  ledger.set_shares_stale(false);
}

bool ShareRefresh::Run(int64_t& budget) {
  const auto& queues = tree_.queues();
  // A queue that is created once the reading is over waits for the next refresh.
  for (; !all_read_ && read_ < queues.size(); --budget) {
    if (budget <= 0) return false;
    Read(*queues[read_++]);
    unpublished_ = read_;
  }
  all_read_ = true;
  filled_ = filled_ || filler_->Run(budget);
  if (!filled_) return false;
  // Children first, since a parent's key draws on theirs.
  for (; unpublished_ > 0; budget -= 2) {
    if (budget <= 0) return false;
    Publish(*queues[--unpublished_]);
  }
  return !rekey_apps_ || RekeyApps(budget);
}

void ShareRefresh::Read(Queue& queue) {
  const int parent = queue.parent == nullptr ? -1 : queue.parent->filler_index;
  queue.filler_index = -1;
  if (queue.settings.half_life) ApplyHistoryToChildren(queue, now_, tree_);
  if (!queue.parts.empty() && (queue.parent == nullptr || parent >= 0)) {
    queue.filler_index = filler_->AddQueue(
        {.parent = parent,
         .weight = queue.effective_weight,
         .children_by_memory = !queue.is_leaf() && queue.settings.policy == Policy::kFair,
         .min = &queue.min,
         .max = &queue.max,
         .max_kinds = queue.max_kinds});
  }
  if (!queue.is_leaf() || queue.filler_index < 0) return;
  for (const std::unique_ptr<Part>& part : queue.parts) {
    part->barred_demand = barred_demand_.Of(*part);
    const Quantities demand = part->sharing_demand();
    // Publish will judge whatever happens to the demand in the meantime.
    part->last_share = {.demand = demand,
                        .in_progress = true,
                        .filler_index = filler_->AddPart(queue.filler_index, part->kinds, demand)};
  }
}

void ShareRefresh::Publish(Queue& queue) {
  if (queue.filler_index < 0 && queue.parts.empty() && queue.inverse_share == RealQuantities{})
    return;
  queue.fair_share = {};
  queue.inverse_share = {};
  queue.fully_shared = {};
  if (queue.filler_index >= 0) {
    const RealQuantities share = filler_->ShareOf(queue.filler_index);
    for (const Kind kind : tree_.capacity_kinds()) {
      const double amount = Tidied(share[kind], kind);
      if (amount <= 0) continue;
      queue.fair_share[kind] = std::min(static_cast<int64_t>(amount), tree_.capacity()[kind]);
      queue.inverse_share[kind] = 1 / amount;
      const int64_t most = queue.max_kinds.Has(kind)
                               ? std::min(queue.max[kind], tree_.capacity()[kind])
                               : tree_.capacity()[kind];
      if (amount >= static_cast<double>(most) * (1 - 1e-6)) queue.fully_shared.Add(kind);
    }
  }
  if (queue.is_leaf()) {
    for (const std::unique_ptr<Part>& part : queue.parts) Publish(*part);
  }
  ledger_.RekeyQueue(queue);
}

void ShareRefresh::Publish(Part& part) {
  PartShare& last = part.last_share;
  last.in_progress = false;
  if (last.filler_index >= 0) {
    last.share = filler_->ShareOf(std::exchange(last.filler_index, -1));
    const Kind kind = *part.kinds;
    last.satisfied = last.share[kind] >= static_cast<double>(last.demand[kind]) * (1 - 1e-9);
  }
  if (part.sharing_demand() != last.demand && DemandMovesShare(part))
    ledger_.set_shares_stale(true);
}

bool ShareRefresh::RekeyApps(int64_t& budget) {
  for (auto at = apps_.by_id().lower_bound(next_app_); at != apps_.by_id().end(); ++at, --budget) {
    next_app_ = at->first;
    if (budget <= 0) return false;
    ledger_.RekeyApp(*at->second);
  }
  return true;
}

}  // namespace fairshare
