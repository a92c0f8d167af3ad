#include "scheduler/planning/node_victims.h"

#include <algorithm>

#include "scheduler/holds/holds.h"

namespace fairshare {
namespace {

// Trying a victim takes about as long as looking at this many.
constexpr int64_t kWorkOfATry = 8;

}  // namespace

Room NodeVictims::KeptRoom(const Node& node) const {
  Room room(node, claimant_.shape, claimant_.leaf);
  if (node.holds.empty()) return room;
  Quantities yielded = own_ == nullptr && yields_ ? YieldedOn(node, claimant_) : Quantities();
  for (const NodeHold& on_node : node.holds) {
    for (const Kind kind : node.kinds)
      yielded[kind] = std::max(yielded[kind], on_node.yielded[kind]);
    if (on_node.hold == own_ || !on_node.hold->preempts()) break;
    room.Keep(on_node);
  }
  room.Keep(yielded);
  return room;
}

Room NodeVictims::RoomOn(const Node& node) const {
  Room room = KeptRoom(node);
  work_ += std::ssize(node.allocations);
  for (const Allocation* const allocation : node.allocations) {
    if (victims_.IsLeaving(*allocation) || victims_.IsTaken(*allocation)) room.Free(*allocation);
  }
  return room;
}

// It goes by the claimant's dominant kind alone. The victims have at least what is lacking of that,
// and all the candidates but for what they have to spare.
std::optional<Harm> NodeVictims::Guess(const Node& node) {
  const Shape& shape = *claimant_.shape;
  const RealQuantities& scale = view_.tables.tree.scale();
  Kind dominant = *shape.kinds;
  const auto part = [&](const Quantities& amounts, Kind kind) {
    return static_cast<double>(amounts[kind]) * scale[kind];
  };
  for (const Kind kind : shape.kinds)
    dominant = part(shape.amounts, kind) > part(shape.amounts, dominant) ? kind : dominant;

  work_ += 1 + std::ssize(node.allocations);
  Quantities room;
  Quantities offered;
  for (const Kind kind : shape.kinds) room[kind] = node.free[kind] + node.withheld[kind];
  int64_t least = std::numeric_limits<int64_t>::max();
  int64_t oldest = 0;
  int64_t newest = std::numeric_limits<int64_t>::max();
  double all = 0;
  const int64_t now = absl::ToUnixSeconds(view_.tables.now);
  for (size_t i = 0; i < node.allocations.size(); ++i) {
    if (i + kFetchedAhead < node.allocations.size())
      PrefetchForGuess(*node.allocations[i + kFetchedAhead]);
    const Allocation* const allocation = node.allocations[i];
    const Shape& held = *allocation->request->shape;
    const VictimSet::Price& price = victims_.PriceOf(*allocation->request);
    if (allocation->leaving() && victims_.IsLeaving(*allocation))
      room.AddTimes(held.amounts, shape.kinds, 1);
    if (!victims_.IsCandidate(*allocation, price)) continue;
    offered.AddTimes(held.amounts, shape.kinds, 1);
    least = std::min(least, price.each_second.rank);
    const int64_t age = now - absl::ToUnixSeconds(allocation->facts.granted);
    oldest = std::max(oldest, age);
    newest = std::min(newest, age);
    all += part(held.amounts, dominant) * static_cast<double>(age);
  }
  if (shape.amounts.FitsIn(room, shape.kinds)) return Harm();
  if (!shape.amounts.FitsIn(room + offered, shape.kinds)) return std::nullopt;
  const double lack = std::max(0.0, part(shape.amounts, dominant) - part(room, dominant));
  return Harm{least,
              std::max(lack * static_cast<double>(newest),
                       all - (part(offered, dominant) - lack) * static_cast<double>(oldest))};
}

void NodeVictims::FreeUnit(Allocation* victim, const Node& node, Room& room, bool frees) {
  const auto unit = victim->request->gang ? absl::MakeConstSpan(node.allocations)
                                          : absl::MakeConstSpan(&victim, 1);
  work_ += kWorkOfATry + std::ssize(unit);
  for (const Allocation* const member : unit) {
    if (member->request != victim->request || victims_.IsLeaving(*member)) continue;
    if (frees) {
      room.Free(*member);
    } else {
      room.Unfree(*member);
    }
  }
}

std::optional<std::vector<Allocation*>> NodeVictims::TakeInOrder(
    const Node& node, const std::vector<Allocation*>& candidates, int64_t count, bool desperate) {
  Room room = RoomOn(node);
  std::vector<Allocation*> taken;
  const auto take_all = [&](bool below_shares) {
    for (Allocation* const candidate : candidates) {
      if (room.Slots() >= count) return;
      if (victims_.IsTaken(*candidate) || !room.WouldGainBy(*candidate, count) ||
          !victims_.Take(*candidate, below_shares))
        continue;
      FreeUnit(candidate, node, room, true);
      taken.push_back(candidate);
    }
  };
  take_all(false);
  if (desperate) take_all(true);
  const bool enough = room.Slots() >= count;
  for (size_t left = taken.size(); left > 0; --left) {
    Allocation*& victim = taken[left - 1];
    FreeUnit(victim, node, room, false);
    if (enough && room.Slots() < count) {
      FreeUnit(victim, node, room, true);
    } else {
      victims_.PutBack(*std::exchange(victim, nullptr));
    }
  }
  if (!enough) return std::nullopt;
  std::erase(taken, nullptr);
  return taken;
}

std::optional<std::vector<Allocation*>> NodeVictims::Clear(const Node& node, int64_t count,
                                                           bool desperate) {
  std::vector<std::pair<Harm, Allocation*>> ranked;
  for (Allocation* const allocation : node.allocations) {
    if (victims_.IsCandidate(*allocation, victims_.PriceOf(*allocation->request)))
      ranked.emplace_back(victims_.HarmOf(*allocation), allocation);
  }
  work_ += 2 * std::ssize(ranked);
  std::vector<Allocation*> candidates;
  SortByHarm(ranked, candidates);
  if (auto taken = TakeInOrder(node, candidates, count, desperate)) return taken;

  // Small victims may have used up what a queue can give, where one large one would have done.
  const std::vector<Allocation*> by_harm = candidates;
  std::ranges::stable_sort(candidates, std::greater(), [&](const Allocation* allocation) {
    double use = 0;
    for (const Kind kind : claimant_.shape->kinds)
      use += std::min(1.0, static_cast<double>(allocation->request->shape->amounts[kind]) /
                               static_cast<double>(claimant_.shape->amounts[kind]));
    return use;
  });
  return candidates == by_harm ? std::nullopt : TakeInOrder(node, candidates, count, desperate);
}

}  // namespace fairshare
