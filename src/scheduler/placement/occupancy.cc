#include "scheduler/placement/occupancy.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "scheduler/placement/room.h"

namespace fairshare {
namespace {

const HeavyResources& TakenOn(const Node& node) {
  static const HeavyResources kNothing;
  return node.taken.get() != nullptr ? *node.taken.get() : kNothing;
}

void ChooseDevices(const Node& node, const Shape& shape, HeavyResources& chosen) {
  const auto& offered = node.capacity.heavy()->devices;
  const auto& taken = TakenOn(node).devices;
  absl::InlinedVector<int64_t, 8> before;
  for (const auto& [id, thousandths] : offered) {
    const auto* const used = taken.find(id);
    before.push_back(thousandths - (used == taken.end() ? 0 : used->second));
  }
  auto after = before;
  TakeDevices(node, shape, absl::MakeSpan(after));
  size_t place = 0;
  for (const auto& [id, thousandths] : offered) {
    if (before[place] > after[place]) chosen.devices[id] = before[place] - after[place];
    ++place;
  }
}

void ChoosePorts(const Node& node, int64_t count, HeavyResources& chosen) {
  PortSet free = node.capacity.heavy()->ports;
  for (const PortRange range : TakenOn(node).ports.ranges()) free.Remove(range);
  for (const auto [first, last] : free.ranges()) {
    const int taken = static_cast<int>(std::min<int64_t>(count, last - first + 1));
    if (taken > 0) chosen.ports.Add({first, first + taken - 1});
    count -= taken;
  }
}

// What it draws on a reservation is no part of its facts, as that changes when its app moves.
HeavyResources DrawOf(const Allocation& allocation) {
  const Request& request = *allocation.request;
  const std::string* const path = ReservationFor(*allocation.node, *request.leaf);
  if (path == nullptr) return {};
  return {.reservations = {{*path, request.shape->amounts}}};
}

void AddTaken(const Allocation& allocation, CopyOnWrite<HeavyResources>& taken) {
  if (allocation.facts.heavy.get() != nullptr) taken.Write() += *allocation.facts.heavy.get();
  if (allocation.node->reserves) taken.Write() += DrawOf(allocation);
}

Quantities FreedBy(const Node& node, absl::Time time) {
  Quantities freed;
  for (const Allocation* const allocation : node.allocations) {
    const Shape& shape = *allocation->request->shape;
    if (LatestEnd(*allocation, time) <= time) freed.AddTimes(shape.amounts, shape.kinds, 1);
  }
  return freed;
}

bool HasFraction(const HeavyResources* heavy) {
  return heavy != nullptr && std::ranges::any_of(heavy->devices, [](const auto& device) {
           return device.second != kWholeDevice;
         });
}

bool HasStrayDevice(const Node& node, const HeavyResources* held) {
  return node.capacity.heavy() != nullptr && held != nullptr &&
         std::ranges::any_of(held->devices, [&](const auto& device) {
           return !node.capacity.heavy()->devices.contains(device.first);
         });
}

}  // namespace

Resources CapacityOf(const NodeSpec& spec, const KindTable& kinds) {
  Resources capacity(kinds.ToQuantities(spec.capacity).value());
  int64_t gpu = capacity.quantities()[kGpu];
  // So many can only be a number that stands for something else.
  if (gpu > static_cast<int64_t>(limits::kDevices) * kWholeDevice) gpu = 0;
  for (size_t device = 0; gpu > 0; ++device, gpu -= kWholeDevice) {
    const std::string id = spec.devices.empty() ? absl::StrCat(device) : spec.devices[device];
    capacity.mutable_heavy().devices[id] = std::min(gpu, kWholeDevice);
  }
  for (const PortRange range : spec.ports) capacity.mutable_heavy().ports.Add(range);
  for (const VolumeSpec& volume : spec.volumes)
    capacity.mutable_heavy().volumes[volume.name] = {.bytes = volume.bytes,
                                                     .shared = volume.shared};
  for (const auto& [path, amounts] : spec.reserved)
    capacity.mutable_heavy().reservations[path] = kinds.ToQuantities(amounts).value();
  return capacity;
}

CopyOnWrite<HeavyResources> ChooseHeavy(const Node& node, const Shape& shape) {
  CopyOnWrite<HeavyResources> chosen;
  const HeavyResources* const offered = node.plain ? nullptr : node.capacity.heavy();
  if (offered == nullptr) return chosen;
  if (shape.kinds.Has(kGpu) && !offered->devices.empty())
    ChooseDevices(node, shape, chosen.Write());
  if (shape.ports > 0) ChoosePorts(node, shape.ports, chosen.Write());
  for (const std::string& name : shape.volumes) {
    HeavyResources::Volume& volume = chosen.Write().volumes[name] = offered->volumes.at(name);
    volume.holders = 1;
  }
  MatchVolumesInUse(node, chosen);
  return chosen;
}

Quantities ModelsOf(const Node& node, const HeavyResources* held, const KindTable& kinds) {
  Quantities models;
  if (held == nullptr) return models;
  for (const Kind kind : node.models) {
    for (const auto& [id, thousandths] : held->devices) {
      if (node.capacity.heavy()->devices.contains(id) &&
          (!node.mixed || IsOfModelKind(ModelOf(node.facts.spec, id), kinds.name(kind))))
        models[kind] += thousandths;
    }
  }
  return models;
}

void MatchVolumesInUse(const Node& node, CopyOnWrite<HeavyResources>& held) {
  if (held.get() == nullptr || held.get()->volumes.empty()) return;
  const auto& in_use = TakenOn(node).volumes;
  for (auto& [name, volume] : held.Write().volumes) {
    if (in_use.contains(name)) volume.bytes = in_use.at(name).bytes;
  }
}

void Occupy(const Allocation& allocation) {
  Node& node = *allocation.node;
  if (node.plain && allocation.facts.heavy.get() == nullptr) return;
  AddTaken(allocation, node.taken);
  node.has_fractions |= HasFraction(allocation.facts.heavy.get()) ||
                        HasStrayDevice(node, allocation.facts.heavy.get());
  Rewithhold(node);
}

void Vacate(const Allocation& allocation) {
  Node& node = *allocation.node;
  if (node.plain) return;
  // A leftover may have the same port.
  if (!node.leftovers.empty() || node.allocations.empty()) {
    RecountTaken(node);
    return;
  }
  if (allocation.facts.heavy.get() != nullptr) node.taken.Write() -= *allocation.facts.heavy.get();
  if (node.reserves) node.taken.Write() -= DrawOf(allocation);
  Rewithhold(node);
}

CopyOnWrite<HeavyResources> SumTaken(const Node& node) {
  CopyOnWrite<HeavyResources> taken;
  for (const Allocation* const allocation : node.allocations) AddTaken(*allocation, taken);
  for (const auto& [id, room] : node.leftovers) {
    if (room.heavy() != nullptr) taken.Write() += *room.heavy();
  }
  return taken;
}

void RecountTaken(Node& node) {
  node.taken = SumTaken(node);
  node.has_fractions = HasFraction(node.capacity.heavy()) ||
                       HasStrayDevice(node, node.taken.get()) || HasFraction(node.taken.get()) ||
                       std::ranges::any_of(node.allocations, [](const Allocation* allocation) {
                         return HasFraction(allocation->facts.heavy.get());
                       });
  Rewithhold(node);
}

void Rewithhold(Node& node) {
  const HeavyResources* const offered = node.capacity.heavy();
  node.plain = offered == nullptr && node.holds.empty() && node.taken.get() == nullptr;
  if (node.withholds) node.free += std::exchange(node.withheld, {});
  node.withholds = !node.holds.empty() || node.has_fractions || node.reserves ||
                   (offered != nullptr && !offered->volumes.empty());
  if (!node.withholds) return;

  for (NodeHold& on_node : node.holds) {
    const Request& request = *on_node.hold->request;
    if (on_node.hold->far) on_node.coming = FreedBy(node, on_node.hold->gap_ends);
    Room own(node, request.shape, request.leaf);
    for (const NodeHold* earlier = node.holds.data(); earlier != &on_node; ++earlier)
      own.Keep(*earlier);
    own.Keep(on_node.yielded);
    const int64_t ready = std::min(on_node.count, own.Slots());
    on_node.hold->ready += ready - std::exchange(on_node.ready, ready);
  }
  Room others(node, nullptr, nullptr);
  for (const NodeHold& on_node : node.holds) others.Keep(on_node);
  node.withheld = node.free - others.Largest();
  node.free -= node.withheld;
}

Quantities HeldOn(const Node& node) {
  Quantities held;
  for (const NodeHold& on_node : node.holds) {
    const Shape& shape = *on_node.hold->request->shape;
    if (!on_node.hold->far) held.AddTimes(shape.amounts, shape.kinds, on_node.count);
  }
  const Quantities unused = Unused(node);
  for (const Kind kind : held.Kinds())
    held[kind] = std::clamp<int64_t>(unused[kind], 0, held[kind]);
  return held;
}

}  // namespace fairshare
