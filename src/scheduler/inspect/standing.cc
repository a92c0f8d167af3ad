#include "scheduler/inspect/standing.h"

#include <array>

#include "scheduler/accounting/keys.h"

namespace fairshare {

namespace {

constexpr double kAtShareWithin = 0.05;

// Volumes and the models of GPUs that were not named count as used, but earn no share.
KindSet KindsAgainstShare(const CoreView& view, const Queue& queue) {
  const KindSet shared = queue.fair_share.Kinds();
  KindSet kinds;
  for (const Kind kind : queue.totals.usage().Kinds()) {
    if (!view.kinds.models().Has(kind) && (kind != kDisk || shared.Has(kDisk) || shared.empty()))
      kinds.Add(kind);
  }
  return kinds;
}

double PartInUse(const CoreView& view) {
  const Quantities all = view.nodes.capacity() + CapacityAway(view, NodeState::kReady);
  double part = 0;
  for (const Kind kind : all.Kinds())
    part = std::max(part, static_cast<double>(view.tree.root().totals.usage()[kind]) /
                              static_cast<double>(all[kind]));
  return part;
}

}  // namespace

Quantities CapacityAway(const CoreView& view, NodeState state) {
  Quantities sum;
  for (const auto& [id, node] : view.nodes.away()) {
    if (node->facts.removed || (node->draining ? NodeState::kReady : node->state) != state)
      continue;
    for (const Kind kind : node->kinds)
      sum[kind] = std::min(sum[kind] + node->capacity.quantities()[kind], limits::kTotalUnits - 1);
  }
  return sum;
}

double PartOfCluster(const CoreView& view, const Quantities& amounts, KindSet kinds) {
  double part = 0;
  for (const Kind kind : kinds)
    part = std::max(part, static_cast<double>(amounts[kind]) * view.tree.scale()[kind]);
  return part;
}

const char* PlaceText(ShareStanding::Place place) {
  constexpr std::array kTexts = {"idle", "below its share", "at its share", "above its share",
                                 "cannot start"};
  return kTexts[static_cast<size_t>(place)];
}

ShareStanding StandingOf(const CoreView& view, const Queue& queue) {
  using Place = ShareStanding::Place;
  const Quantities& usage = queue.totals.usage();
  ShareStanding standing;
  if (queue.totals.running() + queue.totals.pending() == 0) return standing;
  if (queue.parent == nullptr && queue.totals.running() > 0) return {Place::kAt, PartInUse(view)};
  for (const auto& part : queue.parts) {
    if ((part->children.empty() && part->groups.empty()) ||
        !IsBelowShare(queue, part->kinds, usage, 1 - kAtShareWithin))
      continue;
    const double gap = PartOfCluster(view, queue.fair_share - usage, part->kinds);
    if (gap > standing.gap) standing = {Place::kUnder, RatiosOf(queue, part->kinds).second, gap};
  }
  if (standing.place == Place::kUnder) return standing;
  if (queue.totals.running() == 0) return {Place::kStuck};
  const KindSet kinds = KindsAgainstShare(view, queue);
  const double ratio = RatiosOf(queue, kinds).second;
  return {ratio > 1 + kAtShareWithin ? Place::kOver : Place::kAt, ratio,
          PartOfCluster(view, usage - queue.fair_share, kinds)};
}

}  // namespace fairshare
