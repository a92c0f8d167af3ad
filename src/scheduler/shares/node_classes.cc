#include "scheduler/shares/node_classes.h"

#include <algorithm>
#include <numeric>

#include "base/queue_path.h"

namespace fairshare {
namespace {

// Amounts are sent from reaches to classes. When a reach finds its classes full, others move aside.
class Flow {
 public:
  Flow(const std::vector<std::vector<int>>& reaches, std::vector<double> room, int64_t& work)
      : reaches_(reaches),
        room_(std::move(room)),
        sent_(room_.size()),
        stuck_(reaches.size()),
        work_(work) {}

  void Send(int reach, double amount, double tolerance) {
    for (const int to : reaches_[reach]) {
      const double moved = std::min(amount, room_[to]);
      if (moved <= 0) continue;
      sent_[to][reach] += moved;
      room_[to] -= moved;
      amount -= moved;
    }
    work_ += std::ssize(reaches_[reach]);
    while (amount > tolerance && !stuck_[reach]) amount -= Reroute(reach, amount);
  }

  std::vector<int> Stuck() const {
    std::vector<int> stuck;
    for (int reach = 0; reach < std::ssize(stuck_); ++reach) {
      if (stuck_[reach]) stuck.push_back(reach);
    }
    return stuck;
  }

 private:
  // A reach, and how it was come to: the step before it would take its place in that class.
  struct Step {
    int reach;
    int before;
    int leaves;
  };

  // By the shortest chain of moves. With none, all that could have moved are stuck.
  double Reroute(int reach, double amount) {
    std::vector<Step> steps = {{reach, -1, -1}};
    std::vector<bool> seen(reaches_.size());
    std::vector<bool> tried(room_.size());
    seen[reach] = true;
    for (int at = 0; at < std::ssize(steps); ++at) {
      work_ += std::ssize(reaches_[steps[at].reach]);
      for (const int to : reaches_[steps[at].reach]) {
        if (room_[to] > 0) return Move(steps, at, to, amount);
        if (tried[to]) continue;
        tried[to] = true;
        for (const auto& [other, sent] : sent_[to]) {
          if (sent <= 0 || seen[other] || stuck_[other]) continue;
          seen[other] = true;
          steps.push_back({other, at, to});
        }
      }
    }
    for (const Step& step : steps) stuck_[step.reach] = true;
    return 0;
  }

  double Move(const std::vector<Step>& steps, int last, int to, double amount) {
    amount = std::min(amount, room_[to]);
    for (int at = last; at > 0; at = steps[at].before)
      amount = std::min(amount, sent_[steps[at].leaves][steps[at].reach]);
    room_[to] -= amount;
    for (int at = last; at >= 0; at = steps[at].before) {
      sent_[to][steps[at].reach] += amount;
      to = steps[at].leaves;
      if (at > 0) sent_[to][steps[at].reach] -= amount;
    }
    return amount;
  }

  const std::vector<std::vector<int>>& reaches_;
  std::vector<double> room_;
  std::vector<std::map<int, double>> sent_;  // By class and reach.
  std::vector<bool> stuck_;
  int64_t& work_;
};

}  // namespace

NodeClasses::NodeClasses(const NodeTable& nodes) : has_reservations_(nodes.reserving() > 0) {
  std::map<std::tuple<std::vector<uint64_t>, KindSet, std::string>, int> numbers;
  std::vector<uint64_t> pools;
  for (const auto& [id, node] : nodes.by_id()) {
    if (!node->in_service()) continue;
    pools.clear();
    for (const auto& [pool, membership] : node->pools) pools.push_back(pool);
    const auto add = [&, kinds = node->kinds](const Quantities& room, const std::string& path) {
      const auto [at, is_new] = numbers.try_emplace({pools, kinds, path}, classes_.size());
      if (is_new) {
        classes_.push_back({.kinds = kinds, .reserved_for = path});
        for (const uint64_t pool : pools) by_pool_[pool].push_back(at->second);
      }
      classes_[at->second].capacity += room;
    };
    Quantities open = node->capacity.quantities();
    if (node->reserves) {
      for (const auto& [path, room] : node->capacity.heavy()->reservations) {
        add(room, path);
        open -= room;
      }
    }
    add(open, "");
  }
}

int NodeClasses::ReachOf(const Demand& demand, const Queue& leaf) {
  const auto [known, is_new] =
      known_reaches_.try_emplace({demand.pool->id, demand.kinds, has_reservations_ ? leaf.id : 0});
  if (!is_new) return known->second;
  std::vector<int> reach = by_pool_[demand.pool->id];
  std::erase_if(reach, [&](int number) {
    const Class& one = classes_[number];
    return (one.kinds & demand.kinds) != demand.kinds ||
           (!one.reserved_for.empty() && !IsUnder(leaf.path, one.reserved_for));
  });
  const auto [at, is_first] = reach_numbers_.try_emplace(reach, reaches_.size());
  if (is_first) reaches_.push_back(std::move(reach));
  return known->second = at->second;
}

void NodeClasses::ClearReaches() {
  reaches_.clear();
  reach_numbers_.clear();
  known_reaches_.clear();
}

std::vector<uint64_t> NodeClasses::Regions() const {
  std::vector<int> joined(classes_.size());
  std::iota(joined.begin(), joined.end(), 0);
  const auto leader = [&](int number) {
    while (joined[number] != number) number = joined[number] = joined[joined[number]];
    return number;
  };
  for (const std::vector<int>& reach : reaches_) {
    for (const int number : reach) joined[leader(number)] = leader(reach.front());
  }
  std::vector<uint64_t> regions;
  regions.reserve(reaches_.size());
  for (const std::vector<int>& reach : reaches_)
    regions.push_back(reach.empty() ? 0 : uint64_t{1} << (leader(reach.front()) % 64));
  return regions;
}

std::vector<int> NodeClasses::Overdrawn(const std::vector<double>& wanted, Kind kind,
                                        int64_t& work) const {
  std::vector<double> room;
  room.reserve(classes_.size());
  for (const Class& one : classes_) room.push_back(static_cast<double>(one.capacity[kind]));
  const double tolerance = 1e-9 * std::reduce(room.begin(), room.end());
  Flow flow(reaches_, std::move(room), work);
  for (int reach = 0; reach < std::ssize(wanted); ++reach) {
    if (wanted[reach] > 0) flow.Send(reach, wanted[reach], tolerance);
  }
  return flow.Stuck();
}

double NodeClasses::CapacityOf(const std::vector<int>& reaches, Kind kind) const {
  std::vector<bool> counted(classes_.size());
  double capacity = 0;
  for (const int reach : reaches) {
    for (const int number : reaches_[reach]) {
      if (!counted[number]) capacity += static_cast<double>(classes_[number].capacity[kind]);
      counted[number] = true;
    }
  }
  return capacity;
}

}  // namespace fairshare
