#include "resources/resources.h"

namespace fairshare {
namespace {

// An entry that reaches zero is erased, so that subtracting is the exact inverse of adding.
template <typename Map>
void SubtractEach(Map& from, const Map& taken) {
  using Amount = Map::mapped_type;
  for (const auto& [name, amount] : taken) {
    Amount& left = from[name] -= amount;
    if (left == Amount{}) from.erase(name);
  }
}

}  // namespace

HeavyResources& HeavyResources::operator+=(const HeavyResources& other) {
  for (const PortRange range : other.ports.ranges()) ports.Add(range);
  for (const auto& [id, amount] : other.devices) devices[id] += amount;
  for (const auto& [queue, amounts] : other.reservations) reservations[queue] += amounts;
  for (const auto& [name, volume] : other.volumes) {
    Volume& mine = volumes[name];
    mine = {volume.bytes, mine.holders + volume.holders, volume.shared};
  }
  return *this;
}

HeavyResources& HeavyResources::operator-=(const HeavyResources& other) {
  for (const PortRange range : other.ports.ranges()) ports.Remove(range);
  SubtractEach(devices, other.devices);
  SubtractEach(reservations, other.reservations);
  for (const auto& [name, volume] : other.volumes) {
    volumes[name].holders -= volume.holders;
    if (volumes[name].holders == 0) volumes.erase(name);
  }
  return *this;
}

void Resources::AddHeavy(CopyOnWrite<HeavyResources> other) {
  if (heavy() == nullptr) {
    heavy_ = std::move(other);
  } else {
    heavy_.Write() += *other.get();
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): see the declaration.
void Resources::SubtractHeavy(CopyOnWrite<HeavyResources> other) {
  heavy_.Write() -= *other.get();
  if (*heavy() == HeavyResources{}) heavy_ = {};
}

bool Resources::operator==(const Resources& other) const {
  static const HeavyResources kNone;
  const auto part = [](const Resources& of) { return of.heavy() != nullptr ? of.heavy() : &kNone; };
  return quantities_ == other.quantities_ && *part(*this) == *part(other);
}

}  // namespace fairshare
