#include "scheduler/shares/steady_shares.h"

#include <algorithm>
#include <cmath>

namespace fairshare {
namespace {

double AtLevel(const Claim& claim, double level) {
  return std::min(claim.max, std::max(claim.min, claim.weight * level));
}

// Raises all to the level at which they add up to `total`, or to their maxes.
std::vector<double> Fill(double total, const std::vector<Claim>& claims) {
  const auto sum_at = [&](double level) {
    double sum = 0;
    for (const Claim& claim : claims) sum += AtLevel(claim, level);
    return sum;
  };
  // The sum is a straight line between these.
  std::vector<double> bends = {0};
  for (const Claim& claim : claims) {
    if (claim.weight > 0)
      bends.insert(bends.end(), {claim.min / claim.weight, claim.max / claim.weight});
  }
  std::ranges::sort(bends);
  const auto above =
      std::ranges::partition_point(bends, [&](double at) { return sum_at(at) <= total; });
  double level = above == bends.begin() ? 0 : above[-1];
  if (above != bends.begin() && above != bends.end()) {
    level += (*above - level) * (total - sum_at(level)) / (sum_at(*above) - sum_at(level));
  }
  std::vector<double> shares;
  shares.reserve(claims.size());
  for (const Claim& claim : claims) shares.push_back(AtLevel(claim, level));
  return shares;
}

}  // namespace

std::vector<double> SplitByWeight(double total, const std::vector<Claim>& claims) {
  double mins = 0;
  double most_by_weight = 0;
  for (const Claim& claim : claims) {
    mins += std::min(claim.min, claim.max);
    most_by_weight += claim.weight > 0 ? claim.max : std::min(claim.min, claim.max);
  }
  std::vector<Claim> contest = claims;
  for (Claim& claim : contest) {
    if (mins > total) {
      claim = {.weight = claim.min, .min = 0, .max = std::min(claim.min, claim.max)};
    } else if (most_by_weight < total) {
      claim = {.weight = 1, .min = claim.weight > 0 ? claim.max : claim.min, .max = claim.max};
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
    std::vector<Claim> claims;
    for (const Queue* const queue : siblings) {
      const int64_t max = queue->max_kinds.Has(kind) ? queue->max[kind] : total[kind];
      claims.push_back({.weight = queue->settings.weight,
                        .min = static_cast<double>(queue->min[kind]),
                        .max = static_cast<double>(std::min(max, total[kind]))});
    }
    const std::vector<double> shares = SplitByWeight(static_cast<double>(total[kind]), claims);
    for (size_t i = 0; i < siblings.size(); ++i) {
      // Down, so that siblings never add up to more than there is; but not for mere rounding.
      known_[siblings[i]][kind] = static_cast<int64_t>(shares[i] * (1 + 1e-14));
    }
  }
}

}  // namespace fairshare
