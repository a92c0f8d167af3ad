#include "scheduler/shares/steady_shares.h"

#include <algorithm>

namespace fairshare {
namespace {

double AtLevel(const Entitlement& entitlement, double level) {
  return std::min(entitlement.max, std::max(entitlement.min, entitlement.weight * level));
}

// Raises all to the level at which they add up to `total`, or to their maxes.
std::vector<double> Fill(double total, const std::vector<Entitlement>& entitlements) {
  const auto sum_at = [&](double level) {
    double sum = 0;
    for (const Entitlement& entitlement : entitlements) sum += AtLevel(entitlement, level);
    return sum;
  };
  // The sum is a straight line between these.
  std::vector<double> bends = {0};
  for (const Entitlement& entitlement : entitlements) {
    if (entitlement.weight > 0)
      bends.insert(bends.end(),
                   {entitlement.min / entitlement.weight, entitlement.max / entitlement.weight});
  }
  std::ranges::sort(bends);
  const auto above =
      std::ranges::partition_point(bends, [&](double at) { return sum_at(at) <= total; });
  double level = above == bends.begin() ? 0 : above[-1];
  if (above != bends.begin() && above != bends.end())
    level += (*above - level) * (total - sum_at(level)) / (sum_at(*above) - sum_at(level));
  std::vector<double> shares;
  shares.reserve(entitlements.size());
  for (const Entitlement& entitlement : entitlements) shares.push_back(AtLevel(entitlement, level));
  return shares;
}

}  // namespace

std::vector<double> SplitByWeight(double total, const std::vector<Entitlement>& entitlements) {
  double mins = 0;
  double most_by_weight = 0;
  for (const Entitlement& entitlement : entitlements) {
    mins += std::min(entitlement.min, entitlement.max);
    most_by_weight +=
        entitlement.weight > 0 ? entitlement.max : std::min(entitlement.min, entitlement.max);
  }
  std::vector<Entitlement> contest = entitlements;
  for (Entitlement& entitlement : contest) {
    if (mins > total) {
      entitlement = {
          .weight = entitlement.min, .min = 0, .max = std::min(entitlement.min, entitlement.max)};
    } else if (most_by_weight < total) {
      entitlement = {.weight = 1,
                     .min = entitlement.weight > 0 ? entitlement.max : entitlement.min,
                     .max = entitlement.max};
    }
  }
  return Fill(total, contest);
}

Quantities SteadyShares::Of(const Queue& queue) const {
  if (std::exchange(tree_version_, tree_.version()) != tree_.version()) known_.clear();
  if (!known_.contains(&queue)) {
    if (queue.parent == nullptr) {
      Split(tree_.capacity(), {&tree_.root()});
    } else {
      Split(Of(*queue.parent), queue.parent->children);
    }
  }
  return known_[&queue];
}

void SteadyShares::Split(const Quantities& total, const std::vector<Queue*>& siblings) const {
  for (const Kind kind : total.Kinds()) {
    std::vector<Entitlement> entitlements;
    for (const Queue* const queue : siblings) {
      const int64_t max = queue->max_kinds.Has(kind) ? queue->max[kind] : total[kind];
      entitlements.push_back({.weight = queue->settings.weight,
                              .min = static_cast<double>(queue->min[kind]),
                              .max = static_cast<double>(std::min(max, total[kind]))});
    }
    const std::vector<double> shares =
        SplitByWeight(static_cast<double>(total[kind]), entitlements);
    for (size_t i = 0; i < siblings.size(); ++i) {
      // Down, so that siblings never add up to more than there is; but not for mere rounding.
      known_[siblings[i]][kind] = static_cast<int64_t>(shares[i] * (1 + 1e-14));
    }
  }
}

}  // namespace fairshare
