// Amounts over the time of a run, summed into steps that double in length as the run grows.
#pragma once

#include <vector>

#include "absl/time/time.h"
#include "resources/quantities.h"

namespace fairshare {

// The steps that all curves of a run share.
class Steps {
 public:
  static constexpr size_t kMost = 256;

  double length() const { return length_; }
  // Doubles the length if `seconds` lies beyond the last step. Each curve must then be halved.
  bool StretchTowards(double seconds) {
    if (seconds <= length_ * kMost) return false;
    length_ *= 2;
    return true;
  }

 private:
  double length_ = 0.125;
};

class Curve {
 public:
  // It keeps only the sum unless it is `plotted`.
  explicit Curve(bool plotted) : plotted_(plotted) {}

  // `amounts` were held from `from` to `to`, in seconds.
  void Add(const Quantities& amounts, KindSet kinds, double from, double to, const Steps& steps);
  void Halve();

  // Both are in lane units, for a run that ends at `end`.
  double Mean(Kind kind, double end) const { return sums_[kind] / end; }
  std::vector<double> MeansByStep(Kind kind, double end, const Steps& steps) const;

 private:
  bool plotted_;
  RealQuantities sums_{};
  std::vector<std::vector<double>> by_step_;  // By kind; empty for one that it never had.
};

}  // namespace fairshare
