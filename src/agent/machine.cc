#include "agent/machine.h"

#include <sched.h>
#include <spdlog/spdlog.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "agent/process.h"
#include "base/address.h"
#include "base/text.h"

namespace fairshare {

namespace {

// Below the ports that Linux gives to outgoing connections.
constexpr PortRange kUsualPorts = {31'000, 31'999};

void AddGpus(NodeSpec& node) {
  const absl::StatusOr<std::string> list = OutputOf(
      {"nvidia-smi", "--query-gpu=index,name", "--format=csv,noheader"}, absl::Seconds(30));
  if (!list.ok()) {
    if (absl::IsFailedPrecondition(list.status()))
      spdlog::warn("no GPUs are offered, as nvidia-smi failed: {}",
                   Printable(list.status().message()));
    return;
  }
  for (const absl::string_view line : absl::StrSplit(*list, '\n', absl::SkipWhitespace())) {
    const std::pair<std::string, std::string> gpu = absl::StrSplit(line, absl::MaxSplits(", ", 1));
    if (gpu.first.empty() || !std::ranges::all_of(gpu.first, absl::ascii_isdigit)) continue;
    node.devices.push_back(gpu.first);
    node.labels.try_emplace("gpu_model", absl::StripAsciiWhitespace(gpu.second));
  }
}

}  // namespace

NodeSpec DescribeMachine(NodeSpec given, const std::string& directory) {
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
  if (given.devices.empty() && !given.capacity.contains("gpu")) AddGpus(given);
  given.capacity.try_emplace("gpu", static_cast<double>(given.devices.size()));
  return given;
}

}  // namespace fairshare
