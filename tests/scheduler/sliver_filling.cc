#include "scheduler/sliver_filling.h"

#include <algorithm>
#include <numeric>

namespace fairshare {
namespace {

constexpr double kSlack = 1e-12;

// A queue, a user or a part.
struct Vessel {
  Vessel* parent = nullptr;
  const Contender* owner = nullptr;  // Null for a part.
  std::vector<std::unique_ptr<Vessel>> children;
  KindSet kinds;
  uint32_t nodes = 0;  // A bit for each that a part can use.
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

  SliverShares Fill(double sliver) {
    std::vector<Vessel*> growing = parts_;
    while (true) {
      std::erase_if(growing, [&](const Vessel* part) { return Room(*part) <= kSlack; });
      if (growing.empty()) break;
      Pour(Choose(*root_, growing), sliver);
    }
    SliverShares shares;
    for (const Vessel* const vessel : owners_) shares[vessel->owner] = vessel->share;
    return shares;
  }

 private:
  std::unique_ptr<Vessel> Build(const Contender& owner, Vessel* parent) {
    auto vessel = std::make_unique<Vessel>(Vessel{.parent = parent, .owner = &owner});
    vessel->max.fill(1e9);
    for (const Kind kind : owner.max_kinds) vessel->max[kind] = Fractions(owner.queue->max)[kind];
    owners_.push_back(vessel.get());
    if (!owner.is_user()) {
      vessel->min = Fractions(owner.queue->min);
      for (const Queue* const child : owner.queue->children)
        vessel->children.push_back(Build(*child, vessel.get()));
      for (const auto& [name, user] : owner.queue->users)
        vessel->children.push_back(Build(user, vessel.get()));
    }
    for (const auto& part : owner.parts) {
      for (const auto& [pool, demand] : part->demands) {
        by_pool_ |= !demand.pool->selector.empty();
        if (demand.runnable == Quantities()) continue;
        vessel->children.push_back(
            std::make_unique<Vessel>(Vessel{.parent = vessel.get(),
                                            .kinds = part->kinds,
                                            .nodes = NodesFor(view_, demand),
                                            .max = Fractions(demand.runnable)}));
        parts_.push_back(vessel->children.back().get());
      }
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

  // By Hall's theorem all fits if no set of nodes is too small for the parts that can use no
  // others.
  double RoomOnNodes(const Vessel& part) const {
    double room = 1e9;
    for (uint32_t set = part.nodes; set < 1U << view_.nodes.by_id().size();
         set = (set + 1) | part.nodes) {
      for (const Kind kind : part.kinds) {
        double left = 0;
        for (uint32_t bit = 1; const auto& [id, node] : view_.nodes.by_id()) {
          if ((set & bit) != 0)
            left +=
                static_cast<double>(node->capacity.quantities()[kind]) * view_.tree.scale()[kind];
          bit *= 2;
        }
        for (const Vessel* const other : parts_)
          left -= (other->nodes & ~set) == 0 ? other->share[kind] : 0;
        room = std::min(room, left * Sum(part.max) / part.max[kind]);
      }
    }
    return room;
  }

  // The size that the part can still gain.
  double Room(const Vessel& part) const {
    double room = by_pool_ ? RoomOnNodes(part) : 1e9;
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
    if (child.owner != nullptr && child.owner->parent->settings.policy == Policy::kFair)
      measure = child.charge;
    const double weight =
        child.owner == nullptr || child.owner->is_user() ? 1 : child.owner->queue->settings.weight;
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

  void Pour(Vessel& part, double sliver) const {
    const double portion = std::min(sliver, Room(part)) / Sum(part.max);
    for (Vessel* at = &part; at != nullptr; at = at->parent) {
      for (const Kind kind : part.kinds) at->share[kind] += portion * part.max[kind];
      at->charge +=
          portion * (part.kinds.Has(kMemory) ? part.max[kMemory] : std::ranges::max(part.max));
    }
  }

  const CoreView& view_;
  bool by_pool_ = false;
  std::vector<Vessel*> owners_;
  std::vector<Vessel*> parts_;
  std::unique_ptr<Vessel> root_;
};

}  // namespace

uint32_t NodesFor(const CoreView& view, const Demand& demand) {
  uint32_t nodes = 0;
  for (uint32_t bit = 1; const auto& [id, node] : view.nodes.by_id()) {
    const bool matches = std::ranges::all_of(demand.pool->selector, [&](const auto& wanted) {
      return std::ranges::count(wanted.second, node->facts.spec.labels.at(wanted.first)) > 0;
    });
    if (matches && (node->kinds & demand.kinds) == demand.kinds) nodes |= bit;
    bit *= 2;
  }
  return nodes;
}

SliverShares FillInSlivers(const CoreView& view, double sliver) {
  return Slivers(view).Fill(sliver);
}

}  // namespace fairshare
