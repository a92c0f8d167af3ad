#include "scheduler/sliver_filling.h"

#include <algorithm>
#include <numeric>

namespace fairshare {
namespace {

constexpr double kSlack = 1e-12;

// A queue or a part.
struct Vessel {
  Vessel* parent = nullptr;
  const Queue* queue = nullptr;
  std::vector<std::unique_ptr<Vessel>> children;
  KindSet kinds;
  RealQuantities min{};
  RealQuantities max{};
  RealQuantities share{};
  double charge = 0;
};

class Slivers {
 public:
  explicit Slivers(const CoreView& view) : view_(view), root_(Build(view.tree.root(), nullptr)) {
    for (double& max : root_->max) max = std::min(max, 1.0);
  }

  std::map<std::string, RealQuantities> Fill(double sliver) {
    std::vector<Vessel*> growing = parts_;
    while (true) {
      std::erase_if(growing, [](const Vessel* part) { return Room(*part) <= kSlack; });
      if (growing.empty()) break;
      Pour(Choose(*root_, growing), sliver);
    }
    std::map<std::string, RealQuantities> shares;
    for (const Vessel* const vessel : queues_) shares[vessel->queue->path] = vessel->share;
    return shares;
  }

 private:
  std::unique_ptr<Vessel> Build(const Queue& queue, Vessel* parent) {
    auto vessel = std::make_unique<Vessel>(Vessel{.parent = parent,
                                                  .queue = &queue,
                                                  .min = Fractions(queue.min),
                                                  .max = Fractions(queue.max)});
    for (Kind kind = 0; kind < kLanes; ++kind) {
      if (!queue.max_kinds.Has(kind)) vessel->max[kind] = 1e9;
    }
    queues_.push_back(vessel.get());
    for (const Queue* const child : queue.children)
      vessel->children.push_back(Build(*child, vessel.get()));
    for (const auto& part : queue.parts) {
      if (!queue.is_leaf() || part->runnable_demand == Quantities()) continue;
      vessel->children.push_back(std::make_unique<Vessel>(Vessel{
          .parent = vessel.get(), .kinds = part->kinds, .max = Fractions(part->runnable_demand)}));
      parts_.push_back(vessel->children.back().get());
    }
    return vessel;
  }

  RealQuantities Fractions(const Quantities& amounts) const {
    RealQuantities fractions{};
    for (const Kind kind : amounts.Kinds())
      fractions[kind] = static_cast<double>(amounts[kind]) * view_.tree.scale()[kind];
    return fractions;
  }

  static double Sum(const RealQuantities& amounts) {
    return std::accumulate(amounts.begin(), amounts.begin() + 8, 0.0);
  }

  // The size that the part can still gain.
  static double Room(const Vessel& part) {
    double room = 1e9;
    for (const Vessel* at = &part; at != nullptr; at = at->parent) {
      for (const Kind kind : part.kinds)
        room = std::min(room, (at->max[kind] - at->share[kind]) * Sum(part.max) / part.max[kind]);
    }
    return room;
  }

  static bool Covers(const Vessel& vessel, const Vessel& part) {
    bool named = false;
    for (const Kind kind : part.kinds) {
      if (vessel.min[kind] == 0) continue;
      if (vessel.share[kind] >= vessel.min[kind] - kSlack) return false;
      named = true;
    }
    return named;
  }

  // Narrows `parts` to those that the sliver may go to, if the child wins it.
  std::pair<int, double> TierAndKey(const Vessel& child, std::vector<Vessel*>& parts) const {
    const double tie = 1e-6 * Sum(child.share);
    if (std::ranges::any_of(parts, [&](const Vessel* part) { return Covers(child, *part); })) {
      std::erase_if(parts, [&](const Vessel* part) { return !Covers(child, *part); });
      double highest = 0;
      for (const Vessel* const part : parts) {
        for (const Kind kind : part->kinds) {
          if (child.min[kind] > 0) highest = std::max(highest, child.share[kind] / child.min[kind]);
        }
      }
      return {1, highest + tie};
    }
    double measure = 0;
    for (const Kind kind : view_.tree.capacity_kinds()) {
      if (root_->share[kind] < 1 - 1e-9) measure = std::max(measure, child.share[kind]);
    }
    if (child.queue != nullptr && child.parent->queue->settings.policy == Policy::kFair)
      measure = child.charge;
    const double weight = child.queue == nullptr ? 1 : child.queue->settings.weight;
    return weight > 0 ? std::pair(2, (measure + tie) / weight) : std::pair(3, measure + tie);
  }

  Vessel& Choose(Vessel& vessel, const std::vector<Vessel*>& parts) const {
    Vessel* best = nullptr;
    std::pair<int, double> best_key;
    std::vector<Vessel*> best_parts;
    for (const auto& child : vessel.children) {
      std::vector<Vessel*> below;
      for (Vessel* const part : parts) {
        const Vessel* at = part;
        while (at != nullptr && at != child.get()) at = at->parent;
        if (at != nullptr) below.push_back(part);
      }
      if (below.empty()) continue;
      const auto key = TierAndKey(*child, below);
      if (best != nullptr && key >= best_key) continue;
      best = child.get();
      best_key = key;
      best_parts = std::move(below);
    }
    return best == nullptr ? vessel : Choose(*best, best_parts);
  }

  static void Pour(Vessel& part, double sliver) {
    const double portion = std::min(sliver, Room(part)) / Sum(part.max);
    for (Vessel* at = &part; at != nullptr; at = at->parent) {
      for (const Kind kind : part.kinds) at->share[kind] += portion * part.max[kind];
      at->charge +=
          portion * (part.kinds.Has(kMemory) ? part.max[kMemory] : std::ranges::max(part.max));
    }
  }

  const CoreView& view_;
  std::vector<Vessel*> queues_;
  std::vector<Vessel*> parts_;
  std::unique_ptr<Vessel> root_;
};

}  // namespace

std::map<std::string, RealQuantities> FillInSlivers(const CoreView& view, double sliver) {
  return Slivers(view).Fill(sliver);
}

}  // namespace fairshare
