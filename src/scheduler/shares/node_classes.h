// The cluster's room, in classes that no selector or reservation tells apart, and whether given
// amounts can all be found in the classes that each may use.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "scheduler/model/queue.h"
#include "scheduler/tables/node_table.h"

namespace fairshare {

class NodeClasses {
 public:
  explicit NodeClasses(const NodeTable& nodes);

  // Numbers, from 0, the set of classes that this work can use.
  int ReachOf(const Demand& demand, const Queue& leaf);
  size_t reaches() const { return reaches_.size(); }
  // Two reaches that are joined by a chain of common classes have the same bit.
  std::vector<uint64_t> Regions() const;
  // Forgets the numbers.
  void ClearReaches();

  // `wanted` is by reach. Returns those that together want more of the kind than their classes
  // have, or none if there is room for all. It adds what it does to `work`.
  std::vector<int> Overdrawn(const std::vector<double>& wanted, Kind kind, int64_t& work) const;
  double CapacityOf(const std::vector<int>& reaches, Kind kind) const;

 private:
  struct Class {
    Quantities capacity;
    KindSet kinds;  // That its nodes have.
    std::string reserved_for;
  };

  std::vector<Class> classes_;
  std::map<uint64_t, std::vector<int>> by_pool_;
  std::vector<std::vector<int>> reaches_;
  std::map<std::vector<int>, int> reach_numbers_;
  // By the pool's id, the kinds and, if any node has a reservation, the leaf's id.
  std::map<std::tuple<uint64_t, KindSet, uint64_t>, int> known_reaches_;
  bool has_reservations_;
};

}  // namespace fairshare
