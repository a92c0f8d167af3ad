#include "agent/machine.h"

#include <sched.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "absl/types/span.h"
#include "base/address.h"
#include "resources/kind_table.h"
#include "scheduler/placement/selectors.h"

namespace fairshare {

namespace {

// Below the ports that Linux gives to outgoing connections.
constexpr PortRange kUsualPorts = {31'000, 31'999};

void AddGpus(const Gpus& gpus, NodeSpec& node) {
  // The core works out the rest from the models that are given.
  if (std::ranges::any_of(node.capacity,
                          [](const auto& amount) { return IsModelKind(amount.first); }))
    return;
  const auto given = node.capacity.find("gpu");
  const double count =
      given == node.capacity.end() ? static_cast<double>(gpus.listed().size()) : given->second;
  if (node.devices.empty() && count == std::floor(count) &&
      count <= static_cast<double>(gpus.listed().size())) {
    for (const Gpu& gpu : absl::MakeSpan(gpus.listed()).first(static_cast<size_t>(count)))
      node.devices.push_back(gpu.id);
  }
  node.capacity.try_emplace("gpu", static_cast<double>(node.devices.size()));
  std::vector<std::string> models;
  for (const std::string& device : node.devices) {
    if (const Gpu* const gpu = gpus.Named(device)) models.push_back(gpu->model);
  }
  if (models.empty() || models.size() < node.devices.size() || node.labels.contains(kModelLabel))
    return;
  for (const std::string& model : models) ++node.capacity[ModelKindOf(model)];
  if (std::ranges::count(models, models.front()) == std::ssize(models)) {
    node.labels[kModelLabel] = models.front();
  } else {
    node.device_models = std::move(models);
  }
}

}  // namespace

NodeSpec DescribeMachine(NodeSpec given, const Gpus& gpus, const std::string& directory) {
  if (given.name.empty()) given.name = HostName();
  if (given.address.empty()) given.address = HostName();
  if (given.ports.empty()) given.ports = {kUsualPorts};
  std::vector<cpu_set_t> cpus(8);
  sched_getaffinity(0, cpus.size() * sizeof(cpu_set_t), cpus.data());
  given.capacity.try_emplace("cpu", CPU_COUNT_S(cpus.size() * sizeof(cpu_set_t), cpus.data()));
  given.capacity.try_emplace("memory",
                             static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)));
  if (struct statvfs disk{}; statvfs(directory.c_str(), &disk) == 0)
    given.capacity.try_emplace("disk", static_cast<double>(disk.f_blocks * disk.f_frsize));
  AddGpus(gpus, given);
  return given;
}

}  // namespace fairshare
