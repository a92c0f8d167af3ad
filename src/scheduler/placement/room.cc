#include "scheduler/placement/room.h"

#include <algorithm>
#include <iterator>
#include <limits>

#include "base/queue_path.h"
#include "resources/kind_table.h"
#include "scheduler/placement/selectors.h"

namespace fairshare {
namespace {

template <typename Map, typename Values>
auto* ValueAt(const Map& map, const std::string& name, Values& values) {
  const auto found = map.find(name);
  return found == map.end() ? nullptr : &values[std::distance(map.begin(), found)];
}

bool NeedsDetail(const Node& node, const Shape* shape) {
  const HeavyResources& offered = *node.capacity.heavy();
  if (shape == nullptr || !node.holds.empty() || !offered.volumes.empty() || node.reserves)
    return true;
  return shape->ports > 0 || !shape->volumes.empty() || shape->amounts[kGpu] % kWholeDevice != 0 ||
         node.has_fractions || node.mixed;
}

// `place` counts in the order of the node's capacity.
bool MayUseDevice(const Node& node, const Shape& shape, size_t place) {
  if (!node.mixed) return true;
  const std::string& id =
      std::next(node.capacity.heavy()->devices.begin(), static_cast<ptrdiff_t>(place))->first;
  const std::string& model = ModelOf(node.facts.spec, id);
  return AllowsModel(shape.pool->selector, model) &&
         (shape.model.empty() || IsOfModelKind(model, shape.model));
}

}  // namespace

const std::string* ReservationFor(const Node& node, const Queue& leaf) {
  if (!node.reserves) return nullptr;
  const std::string* deepest = nullptr;
  for (const auto& [path, amounts] : node.capacity.heavy()->reservations) {
    if (IsUnder(leaf.path, path)) deepest = &path;
  }
  return deepest;
}

bool TakeDevices(const Node& node, const Shape& shape, absl::Span<int64_t> free) {
  int64_t gpu = shape.amounts[kGpu];
  for (size_t i = 0; i < free.size() && gpu >= kWholeDevice; ++i) {
    if (free[i] == kWholeDevice && MayUseDevice(node, shape, i)) gpu -= std::exchange(free[i], 0);
  }
  if (gpu == 0) return true;
  int64_t* fullest = nullptr;
  for (size_t i = 0; i < free.size(); ++i) {
    if (free[i] >= gpu && (fullest == nullptr || free[i] < *fullest) &&
        MayUseDevice(node, shape, i))
      fullest = &free[i];
  }
  if (fullest != nullptr) *fullest -= gpu;
  return fullest != nullptr;
}

Room::Room(const Node& node, const Shape* shape, const Queue* leaf)
    : Room(node, shape, leaf, /*empty=*/false) {}

Room Room::WhenEmpty(const Node& node, const Shape& shape, const Queue* leaf) {
  Room room(node, &shape, leaf, /*empty=*/true);
  if (leaf == nullptr) room.reservations_.clear();
  return room;
}

bool Room::WouldFitOne(const Node& node, const Shape& shape, const Queue& leaf) {
  if (shape.ports == 0 && shape.volumes.empty() &&
      (node.capacity.heavy() == nullptr || !NeedsDetail(node, &shape)))
    return shape.amounts.FitsIn(node.capacity.quantities(), shape.kinds);
  return WhenEmpty(node, shape, &leaf).Slots() > 0;
}

Room::Room(const Node& node, const Shape* shape, const Queue* leaf, bool empty)
    : node_(&node), shape_(shape), free_(empty ? node.capacity.quantities() : Unused(node)) {
  if (node.capacity.heavy() == nullptr || !NeedsDetail(node, shape)) return;
  offered_ = node.capacity.heavy();
  ports_ = offered_->ports.size();
  for (const auto& [id, thousandths] : offered_->devices) devices_.push_back(thousandths);
  holders_.resize(offered_->volumes.size());
  for (const auto& [name, volume] : offered_->volumes) free_[kDisk] -= volume.bytes;
  const std::string* const own = leaf == nullptr ? nullptr : ReservationFor(node, *leaf);
  for (const auto& [path, amounts] : offered_->reservations)
    reservations_.push_back({amounts, &path == own});
  if (!empty && node.taken.get() != nullptr) AddHeavy(*node.taken.get(), -1);
}

// A node that has registered anew may no longer offer all that its work holds.
void Room::AddHeavy(const HeavyResources& heavy, int64_t sign) {
  for (const PortRange held : heavy.ports.ranges()) {
    for (const PortRange range : offered_->ports.ranges())
      ports_ += sign * std::max(0, std::min(held.last, range.last) -
                                       std::max(held.first, range.first) + 1);
  }
  for (const auto& [id, thousandths] : heavy.devices) {
    int64_t* const device = ValueAt(offered_->devices, id, devices_);
    if (device != nullptr) *device += sign * thousandths;
    if (device == nullptr) stray_gpu_ -= sign * thousandths;
  }
  for (const auto& [name, volume] : heavy.volumes) {
    if (int64_t* const holders = ValueAt(offered_->volumes, name, holders_))
      *holders -= sign * volume.holders;
  }
  for (const auto& [path, drawn] : heavy.reservations)
    ValueAt(offered_->reservations, path, reservations_)
        ->unused.AddTimes(drawn, drawn.Kinds(), sign);
}

void Room::Draw(const Queue& leaf, const Shape& shape, int64_t count) {
  free_.AddTimes(shape.amounts, shape.kinds, -count);
  if (const std::string* const path = ReservationFor(*node_, leaf))
    ValueAt(offered_->reservations, *path, reservations_)
        ->unused.AddTimes(shape.amounts, shape.kinds, -count);
}

void Room::Add(const Allocation& allocation, int64_t sign) {
  Draw(*allocation.request->leaf, *allocation.request->shape, -sign);
  if (offered_ != nullptr && allocation.facts.heavy.get() != nullptr)
    AddHeavy(*allocation.facts.heavy.get(), sign);
}

void Room::Keep(const NodeHold& on_node) {
  const Request& request = *on_node.hold->request;
  const Shape& shape = *request.shape;
  Draw(*request.leaf, shape, on_node.count);
  if (on_node.hold->far) {
    // Which ports and devices it will get is settled when it draws near.
    for (const Kind kind : shape.kinds)
      free_[kind] += std::min(on_node.coming[kind], shape.amounts[kind] * on_node.count);
    return;
  }
  if (offered_ == nullptr) return;
  ports_ -= shape.ports * on_node.count;
  for (const std::string& name : shape.volumes)
    *ValueAt(offered_->volumes, name, holders_) += on_node.count;
  if (shape.kinds.Has(kGpu)) kept_gpus_.emplace_back(&shape, on_node.count);
}

Room::Devices Room::UnkeptDevices() const {
  if (stray_gpu_ > 0) return Devices(devices_.size());
  Devices devices = devices_;
  for (const auto& [shape, count] : kept_gpus_) {
    for (int64_t i = 0; i < count; ++i) {
      // Any device may be the one that it will get.
      if (!TakeDevices(*node_, *shape, absl::MakeSpan(devices))) return Devices(devices.size());
    }
  }
  return devices;
}

int64_t Room::Available(Kind kind) const {
  int64_t amount = free_[kind];
  for (const Reservation& reservation : reservations_) {
    if (!reservation.open) amount -= std::max<int64_t>(0, reservation.unused[kind]);
  }
  return amount;
}

int64_t Room::DeviceSlots() const {
  const int64_t wholes = shape_->amounts[kGpu] / kWholeDevice;
  const int64_t fraction = shape_->amounts[kGpu] % kWholeDevice;
  Devices devices = UnkeptDevices();
  for (size_t i = 0; node_->mixed && i < devices.size(); ++i) {
    if (!MayUseDevice(*node_, *shape_, i)) devices[i] = 0;
  }
  const int64_t empty = std::ranges::count(devices, kWholeDevice);
  if (fraction == 0) return empty / wholes;
  int64_t fractions = 0;
  for (const int64_t free : devices) fractions += std::max<int64_t>(free, 0) / fraction;
  // Each whole device that is taken is one fewer to cut into fractions.
  const int64_t slots = fractions / (1 + wholes * (kWholeDevice / fraction));
  return wholes == 0 ? slots : std::min(slots, empty / wholes);
}

int64_t Room::Slots() const {
  int64_t slots = shape_->one_per_node ? 1 : std::numeric_limits<int64_t>::max();
  for (const Kind kind : shape_->kinds) {
    const int64_t available = Available(kind);
    if (available < shape_->amounts[kind]) return 0;
    slots = std::min(slots, available / shape_->amounts[kind]);
  }
  if (offered_ == nullptr) return shape_->ports == 0 && shape_->volumes.empty() ? slots : 0;
  if (shape_->kinds.Has(kGpu) && !devices_.empty()) slots = std::min(slots, DeviceSlots());
  if (shape_->ports > 0) slots = std::min(slots, std::max<int64_t>(ports_, 0) / shape_->ports);
  for (const std::string& name : shape_->volumes) {
    const int64_t* const holders = ValueAt(offered_->volumes, name, holders_);
    if (holders == nullptr) return 0;
    if (!offered_->volumes.at(name).shared) slots = std::min<int64_t>(slots, *holders == 0 ? 1 : 0);
  }
  return slots;
}

bool Room::WouldGainBy(const Allocation& allocation, int64_t count) const {
  for (const Kind kind : shape_->kinds & allocation.request->shape->kinds) {
    if (Available(kind) < shape_->amounts[kind] * count) return true;
  }
  const HeavyResources* const heavy = allocation.facts.heavy.get();
  if (offered_ == nullptr || heavy == nullptr) return false;
  return (shape_->kinds.Has(kGpu) && !heavy->devices.empty() && DeviceSlots() < count) ||
         (shape_->ports > 0 && heavy->ports.size() > 0 && ports_ < shape_->ports * count) ||
         std::ranges::any_of(shape_->volumes, [&](const std::string& name) {
           return heavy->volumes.contains(name) && !heavy->volumes.at(name).shared;
         });
}

double Room::Lack(int64_t count) const {
  double lack = 0;
  for (const Kind kind : shape_->kinds)
    lack = std::max(lack, static_cast<double>(shape_->amounts[kind] * count - Available(kind)) /
                              static_cast<double>(node_->capacity.quantities()[kind]));
  // It is a port, a volume or one particular device, so any of its work may be what is in the way.
  return lack > 0 || Slots() >= count ? lack : 1;
}

const char* Room::Obstacle() const {
  for (const Kind kind : shape_->kinds) {
    if (free_[kind] < shape_->amounts[kind]) return "with its disk taken by volumes";
    if (Available(kind) < shape_->amounts[kind]) return "with the rest reserved for another queue";
  }
  if (shape_->ports > ports_) return "with too few ports free";
  if (shape_->kinds.Has(kGpu) && !devices_.empty() && DeviceSlots() == 0)
    return node_->mixed ? "with too few GPUs of such a model free"
                        : "with its free gpu split over devices";
  return "with a volume in use";
}

Quantities Room::Largest() const {
  Quantities largest = free_;
  for (const Kind kind : node_->kinds) largest[kind] = Available(kind);
  if (devices_.empty()) return largest;
  const Devices devices = UnkeptDevices();
  int64_t part = 0;
  for (const int64_t free : devices) part = std::max(part, free % kWholeDevice);
  largest[kGpu] =
      std::min(largest[kGpu], std::ranges::count(devices, kWholeDevice) * kWholeDevice + part);
  return largest;
}

Room RoomWithGaps(const Node& node, const ShapeGroup& group, absl::Time now) {
  Room room(node, group.shape, group.leaf);
  for (const NodeHold& on_node : node.holds) {
    if (!on_node.hold->LetsIn(group, now)) room.Keep(on_node);
  }
  return room;
}

absl::Time LatestEnd(const Allocation& allocation, absl::Time now) {
  if (allocation.facts.state == AllocationState::kStopping) return now;
  // A node counts the limit from the command's start, which is a little later than the grant.
  const absl::Time end =
      std::max(now, allocation.facts.granted +
                        allocation.request->spec.time_limit.value_or(absl::InfiniteDuration()));
  return allocation.under_notice() ? std::min(end, allocation.facts.notice.get()->deadline) : end;
}

Room UnheldRoom(const Node& node, const Shape& shape, const Queue& leaf) {
  Room room(node, &shape, &leaf);
  for (const NodeHold& on_node : node.holds) room.Keep(on_node);
  return room;
}

}  // namespace fairshare
