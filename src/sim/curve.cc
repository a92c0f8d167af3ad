#include "sim/curve.h"

#include <algorithm>
#include <cmath>

namespace fairshare {

void Curve::Add(const Quantities& amounts, KindSet kinds, double from, double to,
                const Steps& steps) {
  const double length = steps.length();
  for (const Kind kind : kinds) {
    const auto amount = static_cast<double>(amounts[kind]);
    if (amount == 0) continue;
    sums_[kind] += amount * (to - from);
    if (!plotted_) continue;
    if (std::ssize(by_step_) <= kind) by_step_.resize(kind + 1);
    by_step_[kind].resize(Steps::kMost);
    for (int step = static_cast<int>(from / length); step * length < to; ++step) {
      by_step_[kind][step] +=
          amount * (std::min(to, (step + 1) * length) - std::max(from, step * length));
    }
  }
}

void Curve::Halve() {
  for (std::vector<double>& sums : by_step_) {
    for (size_t step = 0; step < sums.size(); ++step)
      sums[step] = 2 * step < sums.size() ? sums[2 * step] + sums[2 * step + 1] : 0;
  }
}

std::vector<double> Curve::MeansByStep(Kind kind, double end, const Steps& steps) const {
  const double length = steps.length();
  std::vector<double> means(static_cast<size_t>(std::ceil(end / length)));
  if (std::ssize(by_step_) <= kind || by_step_[kind].empty()) return means;
  for (size_t step = 0; step < means.size(); ++step)
    means[step] = by_step_[kind][step] / std::min(length, end - static_cast<double>(step) * length);
  return means;
}

}  // namespace fairshare
