// What a node has left for one shape, as a value on which to try what would happen if some work
// ended. It is the one rule for ports, devices, volumes, reservations and holds. Node::free caches
// its answer for simple shapes.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "scheduler/model/app.h"
#include "scheduler/model/node.h"
#include "scheduler/model/queue.h"
#include "scheduler/model/shape.h"

namespace fairshare {

// Free in fact, whoever it is kept for.
inline Quantities Unused(const Node& node) {
  return node.withholds ? node.free + node.withheld : node.free;
}

// On a node with several models.
inline const std::string& ModelOf(const NodeSpec& node, const std::string& device) {
  return node.device_models[std::ranges::find(node.devices, device) - node.devices.begin()];
}

// The path of the node's reservation that work in this leaf draws on, the deepest, or null.
const std::string* ReservationFor(const Node& node, const Queue& leaf);

class Room {
 public:
  // As it is now, but with nothing held. With no leaf, every reservation is somebody else's.
  Room(const Node& node, const Shape* shape, const Queue* leaf);
  // The same with no work on it. With no leaf, no reservation is.
  static Room WhenEmpty(const Node& node, const Shape& shape, const Queue* leaf);

  // Whether that has room for one allocation.
  static bool WouldFitOne(const Node& node, const Shape& shape, const Queue& leaf);

  void Free(const Allocation& allocation) { Add(allocation, 1); }
  void Unfree(const Allocation& allocation) { Add(allocation, -1); }
  void Keep(const NodeHold& on_node);
  void Keep(const Quantities& amounts) { free_ -= amounts; }

  // How many allocations of the shape fit.
  int64_t Slots() const;
  // Whether ending this allocation would give any of what is lacking for `count` of them.
  bool WouldGainBy(const Allocation& allocation, int64_t count) const;
  // For `count` of them, the part of the node that is lacking in the worst kind. 0 if they fit.
  double Lack(int64_t count) const;
  // Why none fits although the node has the amounts unused, as "with too few ports free".
  const char* Obstacle() const;
  // The most that one allocation could take.
  Quantities Largest() const;

 private:
  using Devices = absl::InlinedVector<int64_t, 8>;  // Free thousandths.
  struct Reservation {
    Quantities unused;  // Negative once its queue has more.
    bool open = false;  // To this leaf.
  };

  Room(const Node& node, const Shape* shape, const Queue* leaf, bool empty);
  void Add(const Allocation& allocation, int64_t sign);
  void AddHeavy(const HeavyResources& heavy, int64_t sign);
  void Draw(const Queue& leaf, const Shape& shape, int64_t count);
  int64_t Available(Kind kind) const;
  Devices UnkeptDevices() const;
  int64_t DeviceSlots() const;

  const Node* node_;
  const Shape* shape_;
  Quantities free_;

  // Null where the quantities alone give the answer. The lists follow its maps.
  const HeavyResources* offered_ = nullptr;
  int64_t ports_ = 0;
  int64_t stray_gpu_ = 0;  // Held under ids that the node no longer lists, so on any device.
  Devices devices_;
  // The shapes with GPUs that are held for, and how many. They choose from what is free in the end.
  absl::InlinedVector<std::pair<const Shape*, int64_t>, 1> kept_gpus_;
  absl::InlinedVector<int64_t, 2> holders_;
  std::vector<Reservation> reservations_;
};

// Takes one allocation's gpu out of the free thousandths of the node's devices, among those whose
// model the shape allows: whole devices, and the rest from the fullest that has it. If they do not
// suffice it returns false, having taken some.
bool TakeDevices(const Node& node, const Shape& shape, absl::Span<int64_t> free);

// What the node has for work in this leaf that has no hold there.
Room UnheldRoom(const Node& node, const Shape& shape, const Queue& leaf);

// The same with the held room that the group's work would have left again in time.
Room RoomWithGaps(const Node& node, const ShapeGroup& group, absl::Time now);

// When it ends at the latest, or the infinite future.
absl::Time LatestEnd(const Allocation& allocation, absl::Time now);

inline bool HasRoomForOne(const Node& node, const Shape& shape, const Queue& leaf) {
  if (shape.simple && !node.reserves && !node.mixed) [[likely]]
    return shape.amounts.FitsIn(node.free, shape.kinds);
  return UnheldRoom(node, shape, leaf).Slots() > 0;
}

}  // namespace fairshare
