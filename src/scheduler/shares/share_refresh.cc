#include "scheduler/shares/share_refresh.h"

#include <cmath>

#include "scheduler/accounting/history.h"
#include "scheduler/accounting/staleness.h"
#include "scheduler/shares/pool_filler.h"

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
                           const absl::Time& now, bool rekey_apps, NodeClasses* classes)
    : tree_(tree),
      ledger_(ledger),
      apps_(apps),
      now_(now),
      rekey_apps_(rekey_apps),
      classes_(classes) {
  std::vector<KindSet> kind_sets;
  for (const auto& [kinds, users] : ledger.kind_sets()) kind_sets.push_back(kinds);
  if (classes == nullptr) {
    filler_ =
        ShareFiller::Create(tree.wholes(), kind_sets, tree.queues().size() + 2 * ledger.demands());
  } else {
    classes->ClearReaches();
    filler_ = std::make_unique<PoolFiller>(tree.wholes(), std::move(kind_sets), *classes);
  }
  ledger.set_shares_stale(false);
}

bool ShareRefresh::Run(int64_t& budget) {
  const auto& queues = tree_.queues();
  // A queue that is created once the reading is over waits for the next refresh.
  for (; !all_read_ && read_ < queues.size(); unpublished_ = ++read_) {
    if (budget <= 0) return false;
    Read(*queues[read_]);
    budget -= 1 + std::ssize(queues[read_]->users);
  }
  if (!std::exchange(all_read_, true) && classes_ != nullptr) regions_ = classes_->Regions();
  filled_ = filled_ || filler_->Run(budget);
  if (!filled_) return false;
  // Children first, since a parent's key draws on theirs.
  while (unpublished_ > 0) {
    if (budget <= 0) return false;
    Queue& queue = *queues[--unpublished_];
    for (auto& [name, user] : queue.users) Publish(user);
    Publish(queue);
    budget -= 2 + 2 * std::ssize(queue.users);
  }
  return !rekey_apps_ || RekeyApps(budget);
}

void ShareRefresh::Read(Queue& queue) {
  const int parent = queue.parent == nullptr ? -1 : queue.parent->filler_index;
  queue.filler_index = -1;
  if (queue.settings.half_life) history_moves_ |= ApplyHistoryToChildren(queue, now_, tree_);
  const bool has_several_users = queue.users.size() > 1;
  if (!queue.parts.empty() && (queue.parent == nullptr || parent >= 0)) {
    Quantities max = queue.max;
    KindSet max_kinds = queue.max_kinds;
    for (const Kind kind : queue.parent == nullptr ? tree_.models() : KindSet()) {
      max[kind] =
          std::min(max_kinds.Has(kind) ? max[kind] : limits::kTotalUnits, tree_.capacity()[kind]);
      max_kinds.Add(kind);
    }
    queue.filler_index =
        filler_->AddQueue({.parent = parent,
                           .weight = queue.effective_weight,
                           .children_by_memory = (!queue.is_leaf() || has_several_users) &&
                                                 queue.settings.policy == Policy::kFair,
                           .min = queue.min,
                           .max = max,
                           .max_kinds = max_kinds});
  }
  if (queue.has_apps) ReadDemands(queue);
  for (auto& [name, user] : queue.users) {
    // An only user has the share of its leaf.
    user.filler_index = user.parts.empty() ? -1 : queue.filler_index;
    if (has_several_users && user.filler_index >= 0)
      user.filler_index = filler_->AddQueue(
          {.parent = queue.filler_index, .min = user.promoted ? tree_.capacity() : Quantities()});
    ReadDemands(user);
  }
}

void ShareRefresh::ReadDemands(const Contender& contender) {
  if (contender.filler_index < 0) return;
  for (const std::unique_ptr<Part>& part : contender.parts) {
    for (auto& [pool, demand] : part->demands) {
      demand.barred = barred_demand_.Of(demand);
      const FillerPart given{
          .owner = contender.filler_index,
          .kinds = demand.kinds,
          .demand = demand.sharing(),
          .reach = classes_ == nullptr ? 0 : classes_->ReachOf(demand, *contender.queue)};
      // Publish will judge whatever happens to the demand in the meantime.
      demand.last_share = {.demand = given.demand,
                           .in_progress = true,
                           .filler_index = filler_->AddPart(given),
                           .reach = given.reach};
    }
  }
}

void ShareRefresh::Publish(Contender& contender) {
  if (contender.filler_index < 0 && contender.parts.empty() &&
      contender.inverse_share == RealQuantities{})
    return;
  contender.fair_share = {};
  contender.inverse_share = {};
  contender.fully_shared = {};
  const RealQuantities share =
      contender.filler_index < 0 ? RealQuantities{} : filler_->ShareOf(contender.filler_index);
  for (const Kind kind : tree_.capacity_kinds()) {
    const double amount = Tidied(share[kind], kind);
    if (amount <= 0) continue;
    contender.fair_share[kind] = std::min(static_cast<int64_t>(amount), tree_.capacity()[kind]);
    contender.inverse_share[kind] = 1 / amount;
    const int64_t most = contender.max_kinds.Has(kind)
                             ? std::min(contender.queue->max[kind], tree_.capacity()[kind])
                             : tree_.capacity()[kind];
    if (amount >= static_cast<double>(most) * (1 - 1e-6)) contender.fully_shared.Add(kind);
  }
  contender.regions = 0;
  for (const std::unique_ptr<Part>& part : contender.parts) {
    for (auto& [pool, demand] : part->demands) Publish(demand, *part);
    // Its children have added theirs.
    const RealQuantities of_part = std::exchange(part->share_so_far, {});
    for (const Kind kind : part->kinds) {
      if (of_part[kind] * tree_.scale()[kind] >
          of_part[part->main_kind] * tree_.scale()[part->main_kind])
        part->main_kind = kind;
      if (part->parent != nullptr) part->parent->share_so_far[kind] += of_part[kind];
    }
    contender.regions |= part->regions_so_far;
    if (part->parent != nullptr) part->parent->regions_so_far |= part->regions_so_far;
    part->regions_so_far = 0;
  }
  WeighLag(contender);
  ledger_.Rekey(contender);
}

void ShareRefresh::Publish(Demand& demand, Part& part) {
  PartShare& last = demand.last_share;
  last.in_progress = false;
  if (last.filler_index >= 0) {
    last.share = filler_->ShareOf(std::exchange(last.filler_index, -1));
    const Kind first = *demand.kinds;
    last.satisfied = last.share[first] >= static_cast<double>(last.demand[first]) * (1 - 1e-9);
    for (const Kind kind : demand.kinds) part.share_so_far[kind] += last.share[kind];
    part.regions_so_far |= classes_ == nullptr ? 1 : regions_[last.reach];
  }
  if (demand.sharing() != last.demand && DemandMovesShare(demand)) ledger_.set_shares_stale(true);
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
