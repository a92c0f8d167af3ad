#include "scheduler/shares/pool_filler.h"

#include <algorithm>
#include <cmath>

namespace fairshare {
namespace {

// The fill is a straight line between events, so most brims are hit at the first or second try.
constexpr int kMostTries = 40;
// After so many, all that are still overfull are cut back at once, in proportion.
constexpr int kMostBrims = 64;

double SumOf(const std::vector<double>& amounts, const std::vector<int>& reaches) {
  double sum = 0;
  for (const int reach : reaches) sum += amounts[reach];
  return sum;
}

}  // namespace

int PoolFiller::AddQueue(const FillerQueue& queue) {
  queues_.push_back(queue);
  if (queue.parent >= 0) queues_.back().parent /= 2;
  return 2 * (static_cast<int>(queues_.size()) - 1);
}

int PoolFiller::AddPart(const FillerPart& part) {
  if (part.demand[*part.kinds] == 0) return -1;
  FillerPart& added = parts_.emplace_back(part);
  added.owner /= 2;
  // This alone settles a part that has its pool to itself.
  for (const Kind kind : part.kinds)
    added.most = std::min(added.most, classes_.CapacityOf({part.reach}, kind) /
                                          static_cast<double>(part.demand[kind]));
  return 2 * static_cast<int>(parts_.size()) - 1;
}

RealQuantities PoolFiller::ShareOf(int index) const {
  const int in_fill = index % 2 == 0 ? index / 2 : in_fill_[index / 2];
  return in_fill < 0 ? RealQuantities{} : fill_->ShareOf(in_fill);
}

void PoolFiller::StartFill(double size) {
  whole_fill_ = size == kLanes;
  fill_ = ShareFiller::Create(capacity_, kind_sets_, queues_.size() + parts_.size(), size);
  for (const FillerQueue& queue : queues_) fill_->AddQueue(queue);
  in_fill_.clear();
  for (const FillerPart& part : parts_) in_fill_.push_back(fill_->AddPart(part));
}

PoolFiller::Point PoolFiller::Reached() const {
  Point point{.filled = std::vector<double>(parts_.size())};
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (in_fill_[i] < 0) continue;
    const RealQuantities share = fill_->ShareOf(in_fill_[i]);
    const KindSet kinds = parts_[i].kinds;
    point.filled[i] = share[*kinds] / static_cast<double>(parts_[i].demand[*kinds]);
    for (const Kind kind : kinds) point.size += share[kind] / static_cast<double>(capacity_[kind]);
  }
  return point;
}

std::vector<double> PoolFiller::ByReach(const Point& point, Kind kind) const {
  std::vector<double> amounts(classes_.reaches());
  for (size_t i = 0; i < parts_.size(); ++i)
    amounts[parts_[i].reach] += point.filled[i] * static_cast<double>(parts_[i].demand[kind]);
  return amounts;
}

PoolFiller::Brim PoolFiller::FindBrim(const Point& beyond, int64_t& work) const {
  Brim brim;
  for (const Kind kind : capacity_.Kinds()) {
    const std::vector<double> from = ByReach(fitting_, kind);
    const std::vector<double> to = ByReach(beyond, kind);
    std::vector<double> wanted(from.size());
    while (true) {
      for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = std::lerp(from[i], to[i], brim.way);
      std::vector<int> overdrawn = classes_.Overdrawn(wanted, kind, work);
      const double growth = SumOf(to, overdrawn) - SumOf(from, overdrawn);
      if (growth <= 0) break;
      const double way =
          std::max(0.0, (classes_.CapacityOf(overdrawn, kind) - SumOf(from, overdrawn)) / growth);
      if (way >= brim.way) break;
      brim = {way, kind, std::move(overdrawn)};
    }
  }
  return brim;
}

PoolFiller::Point PoolFiller::AtBrim() const {
  Point point{std::lerp(fitting_.size, overfull_.size, brim_.way), fitting_.filled};
  for (size_t i = 0; i < parts_.size(); ++i)
    point.filled[i] = std::lerp(fitting_.filled[i], overfull_.filled[i], brim_.way);
  return point;
}

// Stops, where the point has them, the parts that have no room beyond the brim.
void PoolFiller::Cap(const Point& point) {
  for (size_t i = 0; i < parts_.size(); ++i) {
    FillerPart& part = parts_[i];
    if (part.kinds.Has(brim_.kind) && std::ranges::binary_search(brim_.reaches, part.reach))
      part.most = std::min(part.most, point.filled[i]);
  }
}

void PoolFiller::CutBack(const Point& point, int64_t& work) {
  for (const Kind kind : capacity_.Kinds()) {
    const std::vector<double> wanted = ByReach(point, kind);
    const std::vector<int> overdrawn = classes_.Overdrawn(wanted, kind, work);
    for (size_t i = 0; i < parts_.size(); ++i) {
      FillerPart& part = parts_[i];
      if (!part.kinds.Has(kind) || !std::ranges::binary_search(overdrawn, part.reach)) continue;
      const double fits = classes_.CapacityOf({part.reach}, kind) / wanted[part.reach];
      part.most = std::min(part.most, point.filled[i] * std::min(fits, 1.0));
    }
  }
}

void PoolFiller::Step(int64_t& work) {
  Point reached = Reached();
  if (!whole_fill_) {
    const Point expected = AtBrim();
    const auto agree = [](double a, double b) { return std::abs(a - b) <= 1e-7 * std::max(a, b); };
    if (++tries_ == kMostTries || std::ranges::equal(reached.filled, expected.filled, agree)) {
      Cap(expected);
      fitting_ = expected;
      StartFill(kLanes);
      return;
    }
  }
  Brim brim = FindBrim(reached, work);
  if (whole_fill_) {
    tries_ = 0;
    done_ = brim.reaches.empty() || ++brims_ > 2 * kMostBrims;
    if (done_) return;
    if (brims_ > kMostBrims) {
      CutBack(reached, work);
      StartFill(kLanes);
      return;
    }
  }
  if (brim.reaches.empty()) {
    fitting_ = std::move(reached);
    brim = FindBrim(overfull_, work);
  } else {
    overfull_ = std::move(reached);
  }
  brim_ = std::move(brim);
  // A line between the ends can creep up on a bend from one side, which halving cannot.
  StartFill(std::lerp(fitting_.size, overfull_.size, tries_ % 3 == 2 ? 0.5 : brim_.way));
}

bool PoolFiller::Run(int64_t& budget) {
  if (fill_ == nullptr) {
    fitting_.filled.resize(parts_.size());
    StartFill(kLanes);
  }
  while (!done_) {
    if (!fill_->Run(budget)) return false;
    int64_t work = 0;
    Step(work);
    budget -= std::ssize(queues_) + std::ssize(parts_) + work / 8;
  }
  return true;
}

}  // namespace fairshare
