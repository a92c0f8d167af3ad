#include "scheduler/commands/node_checks.h"

#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/limits.h"
#include "base/queue_path.h"
#include "base/status.h"
#include "base/text.h"
#include "resources/resources.h"
#include "scheduler/commands/checks.h"

namespace fairshare {

namespace {

absl::Status CheckAtMost(size_t count, size_t limit, absl::string_view things) {
  return count <= limit ? absl::OkStatus()
                        : Invalid("it has more than the limit of ", limit, " ", things);
}

absl::Status CheckAndMerge(std::vector<PortRange>& ports) {
  RETURN_IF_ERROR(CheckAtMost(ports.size(), limits::kPortRanges, "port ranges"));
  PortSet merged;
  for (const PortRange range : ports) {
    RETURN_IF_ERROR(CheckPortRange(range));
    merged.Add(range);
  }
  ports = merged.ranges();
  return absl::OkStatus();
}

absl::Status CheckDeviceIds(const std::vector<std::string>& devices) {
  RETURN_IF_ERROR(CheckAtMost(devices.size(), limits::kDevices, "devices"));
  std::set<absl::string_view> seen;
  for (const std::string& device : devices) {
    RETURN_IF_ERROR(CheckName("a device id", device));
    if (!seen.insert(device).second) return Invalid("device ", Quoted(device), " is given twice");
  }
  return absl::OkStatus();
}

// Volumes are part of the node's disk, and all of it if the node names no other.
absl::Status CheckVolumes(const std::vector<VolumeSpec>& volumes, const KindTable& kinds,
                          Quantities& capacity) {
  RETURN_IF_ERROR(CheckAtMost(volumes.size(), limits::kVolumes, "volumes"));
  std::set<absl::string_view> seen;
  int64_t bytes = 0;
  for (const VolumeSpec& volume : volumes) {
    RETURN_IF_ERROR(CheckName("a volume name", volume.name));
    if (!seen.insert(volume.name).second)
      return Invalid("volume ", Quoted(volume.name), " is given twice");
    if (volume.bytes < 0 || volume.bytes >= limits::kTotalUnits - bytes)
      return Invalid("the size of volume ", Quoted(volume.name), " is negative or too large");
    bytes += volume.bytes;
  }
  // Capacity is stored as a double, and the node must pass this check again when it is loaded.
  const auto total = static_cast<double>(bytes);
  if (capacity[kDisk] == 0) {
    ASSIGN_OR_RETURN(capacity[kDisk], ToLaneUnits(total, Unit::kBytes));
  }
  if (total <= static_cast<double>(capacity[kDisk])) return absl::OkStatus();
  return Invalid("its volumes take ", kinds.Text(kDisk, bytes), ", but its disk is only ",
                 kinds.Text(kDisk, capacity[kDisk]));
}

// With several models, it says which device is of which.
absl::Status CheckModels(NodeSpec& node, const KindTable& kinds, Quantities& capacity) {
  RETURN_IF_ERROR(kinds.CountModelsAsGpu(capacity));
  const KindSet models = capacity.Kinds() & kinds.models();
  if (models.empty() || (node.device_models.empty() && models.From(*models + 1).empty()))
    return absl::OkStatus();
  RETURN_IF_ERROR(CheckAtMost(capacity[kGpu] / kWholeDevice, limits::kDevices, "devices"));
  const bool lists_models = !node.device_models.empty();
  for (const Kind kind : models) {
    if (!lists_models)
      node.device_models.insert(node.device_models.end(), capacity[kind] / kWholeDevice,
                                kinds.name(kind).substr(kModelPrefix.size()));
    const auto is_of_kind = [&](const std::string& model) {
      return IsOfModelKind(model, kinds.name(kind));
    };
    if (std::ranges::count_if(node.device_models, is_of_kind) * kWholeDevice != capacity[kind])
      return Invalid("it offers ", kinds.Text(kind, capacity[kind]), " ", kinds.name(kind),
                     ", but has not that many such devices");
  }
  for (const bool lists_devices = !node.devices.empty();
       !lists_devices && node.devices.size() < node.device_models.size();)
    node.devices.push_back(absl::StrCat(node.devices.size()));
  return absl::OkStatus();
}

absl::Status CheckReserved(NodeSpec& node, const KindTable& kinds, Quantities left) {
  RETURN_IF_ERROR(CheckAtMost(node.reserved.size(), limits::kReservations, "reservations"));
  for (const auto& [given, named] : std::exchange(node.reserved, {})) {
    RETURN_IF_ERROR(CheckName("the queue of a reservation", given));
    const std::string path = FromRoot(QueueKey(given));
    ASSIGN_OR_RETURN(Quantities amounts, kinds.ToQuantities(named));
    RETURN_IF_ERROR(kinds.CountModelsAsGpu(amounts));
    left -= amounts;
    for (const Kind kind : amounts.Kinds()) {
      if (left[kind] < 0) return Invalid("it reserves more ", kinds.name(kind), " than it has");
    }
    if (!node.reserved.emplace(path, kinds.ToNamed(amounts)).second)
      return Invalid("it reserves room for ", Quoted(path), " twice");
  }
  // A reservation of nothing could not be told from none in the store.
  std::erase_if(node.reserved, [](const auto& entry) { return entry.second.empty(); });
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckPortRange(PortRange range) {
  if (range.first >= 1 && range.first <= range.last && range.last <= limits::kHighestPort)
    return absl::OkStatus();
  return Invalid("the ports ", range.first, "-", range.last, " must rise, within 1-",
                 limits::kHighestPort);
}

absl::Status CheckHeavy(NodeSpec& node, const KindTable& kinds, Quantities& capacity) {
  RETURN_IF_ERROR(CheckAndMerge(node.ports));
  RETURN_IF_ERROR(CheckModels(node, kinds, capacity));
  RETURN_IF_ERROR(CheckDeviceIds(node.devices));
  if (!node.device_models.empty() && node.device_models.size() != node.devices.size())
    return Invalid("it must give a model for each of its devices, or for none");
  for (const std::string& model : node.device_models)
    RETURN_IF_ERROR(CheckName("a device's model", model));
  if (!node.devices.empty() && std::ssize(node.devices) * kWholeDevice != capacity[kGpu])
    return Invalid("it lists ", Counted(std::ssize(node.devices), "device"), " but offers ",
                   kinds.Text(kGpu, capacity[kGpu]), " gpu");
  RETURN_IF_ERROR(CheckVolumes(node.volumes, kinds, capacity));
  return CheckReserved(node, kinds, capacity);
}

absl::StatusOr<NodeSpec> CheckedNode(NodeSpec node, KindTable& kinds) {
  RETURN_IF_ERROR(CheckName("the node name", node.name));
  RETURN_IF_ERROR(CheckOptionalName("the address", node.address));
  RETURN_IF_ERROR(CheckOptionalName("the boot id", node.boot_id));
  RETURN_IF_ERROR(CheckOptionalName("the machine id", node.machine_id));
  RETURN_IF_ERROR(CheckOptionalName("the remark", node.remark));
  RETURN_IF_ERROR(CheckOptionalName("the fault", node.fault));
  RETURN_IF_ERROR(CheckLabels(node.labels));
  RETURN_IF_ERROR(kinds.Learn(node.capacity));
  ASSIGN_OR_RETURN(Quantities capacity, kinds.ToQuantities(node.capacity));
  if (capacity.Kinds().empty()) return Invalid("it offers no resources");
  RETURN_IF_ERROR(CheckHeavy(node, kinds, capacity));
  node.capacity = kinds.ToNamed(capacity);
  return node;
}

absl::Status CheckReported(const ReportedAllocation& running) {
  RETURN_IF_ERROR(CheckAtMost(running.ports.size(), limits::kPortsPerAllocation, "ports"));
  for (const int port : running.ports) RETURN_IF_ERROR(CheckPortRange({port, port}));
  return CheckDeviceIds(running.devices);
}

}  // namespace fairshare
